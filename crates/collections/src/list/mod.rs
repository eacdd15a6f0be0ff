use crate::{Collection, ValueType, View};

#[derive(Clone)]
pub struct List;

impl Collection for List {
    const TYPE: ValueType = ValueType::List;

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
