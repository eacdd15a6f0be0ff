//! The format on its own. `tests/peers` at the root checks it against Redis and Valkey.

mod encodings;
mod hostile;
mod round_trip;
mod values;
