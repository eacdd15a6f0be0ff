use crate::{Collection, ValueType, View};

#[derive(Clone)]
pub struct SortedSet;

impl Collection for SortedSet {
    const TYPE: ValueType = ValueType::SortedSet;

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
