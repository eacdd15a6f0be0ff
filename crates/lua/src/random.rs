//! `math.random`. A script that sets a seed gets the sequence that Redis gives: `lrand48`'s.

use std::cell::Cell;
use std::ffi::c_int;

use crate::stack::Lua;

const MULTIPLIER: u64 = 0x5_DEEC_E66D;
const INCREMENT: u64 = 0xB;
const STATE_MASK: u64 = (1 << 48) - 1;
const SEED_LOW_BITS: u64 = 0x330E;
const MAX: u64 = i32::MAX as u64;

#[derive(Default)]
pub struct Random {
    state: Cell<Option<u64>>,
}

impl Random {
    #[inline]
    pub fn forget_seed(&self) {
        self.state.set(None);
    }

    /// A number from 0 up to, but not including, 1.
    fn fraction(&self) -> f64 {
        let state = self.state.get().unwrap_or_else(|| fastrand::u64(..));
        let state = state.wrapping_mul(MULTIPLIER).wrapping_add(INCREMENT) & STATE_MASK;
        self.state.set(Some(state));
        ((state >> 17) % MAX) as f64 / MAX as f64
    }
}

pub extern "C" fn seed(lua: Lua) -> c_int {
    let seed = u64::from(lua.check_integer(1) as u32);
    let state = seed << 16 | SEED_LOW_BITS;
    lua.context().random.state.set(Some(state));
    0
}

pub extern "C" fn random(lua: Lua) -> c_int {
    let fraction = lua.context().random.fraction();
    let bound = |position| lua.check_number(position).trunc();
    let (low, high) = match lua.top() {
        0 => {
            lua.push_number(fraction);
            return 1;
        }
        1 => (1.0, bound(1)),
        2 => (bound(1), bound(2)),
        _ => lua.fail(format_args!("wrong number of arguments")),
    };
    if low > high {
        lua.fail_argument(lua.top(), format_args!("interval is empty"));
    }
    lua.push_number((fraction * (high - low + 1.0)).floor() + low);
    1
}
