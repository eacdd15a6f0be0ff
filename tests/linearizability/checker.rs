//! Searches for an order of calls that respects real time and that the model agrees with.
//!
//! This is Wing and Gong's search with Lowe's cache of visited states. Each client's calls are
//! already in order, so a position is just how many of them are placed.

use std::collections::HashSet;
use std::time::Instant;

use crate::model::{Operation, State};

#[derive(Debug)]
pub struct Call {
    pub operation: Operation,
    pub reply: String,
    pub start: Instant,
    pub end: Instant,
}

/// On failure, describes the furthest state reached and the calls that could not follow it.
pub fn linearize(history: &[Vec<Call>]) -> Result<(), String> {
    let mut pending = vec![(vec![0; history.len()], State::default())];
    let mut visited = HashSet::new();
    let mut furthest = (0, State::default(), Vec::new());

    while let Some((placed, state)) = pending.pop() {
        let next_of = |client: usize| Some((client, history[client].get(placed[client])?));
        let next: Vec<_> = (0..history.len()).filter_map(next_of).collect();
        let Some(first_end) = next.iter().map(|(_, call)| call.end).min() else {
            return Ok(());
        };
        for (client, call) in next.iter().filter(|(_, call)| call.start <= first_end) {
            let (mut placed, mut state) = (placed.clone(), state.clone());
            placed[*client] += 1;
            let agrees = state.apply(&call.operation) == call.reply;
            if agrees && visited.insert((placed.clone(), state.clone())) {
                pending.push((placed, state));
            }
        }
        let depth = placed.iter().sum();
        if depth >= furthest.0 {
            furthest = (depth, state, next.iter().map(|(_, call)| *call).collect());
        }
    }
    let (_, state, calls) = furthest;
    Err(format!("{calls:#?}\nafter {state:?}"))
}

#[test]
fn the_checker_rejects_a_stale_or_torn_read_and_accepts_an_overlapping_one() {
    let origin = Instant::now();
    let call = |operation, reply: &str, [start, end]: [u64; 2]| Call {
        operation,
        reply: reply.into(),
        start: origin + std::time::Duration::from_secs(start),
        end: origin + std::time::Duration::from_secs(end),
    };
    let accepts = |reply, period| {
        let write = call(Operation::MSet([0, 1], "v".into()), "OK", [1, 3]);
        let read = call(Operation::MGetAll, reply, period);
        linearize(&[vec![write], vec![read]]).is_ok()
    };
    assert!(accepts("[nil, nil, nil]", [2, 4]));
    assert!(accepts("[v, v, nil]", [2, 4]));
    assert!(!accepts("[v, nil, nil]", [2, 4]));
    assert!(!accepts("[nil, nil, nil]", [4, 5]));
}
