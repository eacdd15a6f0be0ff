use crate::{Collection, ValueType, View};

#[derive(Clone)]
pub struct Hash;

impl Collection for Hash {
    const TYPE: ValueType = ValueType::Hash;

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
