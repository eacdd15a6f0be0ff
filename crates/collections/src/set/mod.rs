use crate::{Collection, ValueType, View};

#[derive(Clone)]
pub struct Set;

impl Collection for Set {
    const TYPE: ValueType = ValueType::Set;

    fn count(_: View<'_, Self>) -> usize {
        0
    }

    fn encoding(_: View<'_, Self>) -> &'static str {
        "listpack"
    }

    fn memory_usage(&self) -> usize {
        0
    }
}
