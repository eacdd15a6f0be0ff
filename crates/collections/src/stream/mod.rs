use crate::{Collection, ValueType, View};

#[derive(Clone)]
pub struct Stream;

impl Collection for Stream {
    const TYPE: ValueType = ValueType::Stream;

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
