//! A lease, as the annex holds it.

use minium_collections::list::{End, Lease, Receipt, Stage};

use crate::error::{Fault, Result, ensure};
use crate::input::Input;
use crate::output::Output;

const AT_RIGHT: u8 = 1;
const HAS_DEAD_LIST: u8 = 2;

pub(crate) fn write(output: &mut impl Output, stage: Stage, receipt: Receipt, lease: &Lease) {
    let end = if lease.end == End::Right { AT_RIGHT } else { 0 };
    output.byte(stage as u8);
    output.byte(end | lease.dead_list.as_ref().map_or(0, |_| HAS_DEAD_LIST));
    output.string(&receipt.text());
    output.length(lease.deliveries.into());
    output.time(lease.taken_at);
    output.time(lease.deadline);
    if let Some(key) = &lease.dead_list {
        output.string(key);
    }
}

pub(crate) fn read(input: &mut Input) -> Result<(Stage, Receipt, Lease)> {
    let stage = Stage::ALL.get(usize::from(input.byte()?)).copied();
    let stage = stage.ok_or(Fault::Damaged("an unknown stage of a lease"))?;
    let flags = input.byte()?;
    ensure(flags <= AT_RIGHT | HAS_DEAD_LIST, "unknown lease flags")?;
    let receipt = Receipt::parse(input.string()?).ok_or(Fault::Damaged("a malformed receipt"))?;
    let lease = Lease {
        end: match flags & AT_RIGHT {
            0 => End::Left,
            _ => End::Right,
        },
        deliveries: read_deliveries(input)?,
        taken_at: input.time()?,
        deadline: input.time()?,
        dead_list: match flags & HAS_DEAD_LIST {
            0 => None,
            _ => Some(input.string()?.into()),
        },
    };
    ensure(lease.taken_at.min(lease.deadline) >= 0, "a negative time")?;
    Ok((stage, receipt, lease))
}

pub(crate) fn read_deliveries(input: &mut Input) -> Result<u32> {
    u32::try_from(input.length()?).map_err(|_| Fault::Damaged("too many deliveries"))
}
