//! Pushes racing with timeouts and disconnections.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use minium_testkit::{Client, Value, show};

use crate::four_workers;

const JOBS: usize = 500;

/// The job in a pop's reply, however that is nested.
fn job_in(reply: &Value) -> Option<String> {
    match reply.as_slice() {
        Some(parts) => parts.iter().find_map(job_in),
        None => Some(show(reply)).filter(|text| text.starts_with("job")),
    }
}

/// Pops until the producer has finished and the queue is empty.
fn consume(mut client: Client, pop: &str, is_finished: &AtomicBool) -> Vec<String> {
    let mut jobs = Vec::new();
    loop {
        let was_finished = is_finished.load(SeqCst);
        match job_in(&client.call(pop)) {
            Some(job) => jobs.push(job),
            None if was_finished => return jobs,
            None => {}
        }
    }
}

/// Pushes about as often as the consumers time out. Each job must come out exactly once, and the
/// `afterwards` transcript must hold.
fn race(push: &str, pops: &[&str], afterwards: &str) {
    let server = four_workers();
    let is_finished = &AtomicBool::new(false);
    let jobs: Vec<_> = (0..JOBS).map(|number| format!("job{number:03}")).collect();
    let mut producer = server.client();

    let mut taken: Vec<_> = thread::scope(|scope| {
        let start = |pop| {
            let client = server.client();
            scope.spawn(move || consume(client, pop, is_finished))
        };
        let consumers: Vec<_> = pops.iter().copied().map(start).collect();
        for job in &jobs {
            producer.script(format!("{push} {job}"));
            thread::sleep(Duration::from_micros(fastrand::u64(..1500)));
        }
        is_finished.store(true, SeqCst);
        consumers
            .into_iter()
            .flat_map(|consumer| consumer.join().unwrap())
            .collect()
    });

    taken.sort();
    assert_eq!(taken, jobs);
    producer.script(afterwards);
}

#[test]
fn no_list_element_is_lost_or_doubled_while_consumers_time_out() {
    let pops = [
        "BRPOP queue 0.001",
        "BRPOP idle queue queue 0.001",
        "BLMPOP 0.002 2 idle queue RIGHT",
        "BLPOP queue 0.001",
    ];
    race("LPUSH queue", &pops, "DBSIZE => 0");
}

#[test]
fn no_moved_element_is_lost_or_doubled_while_consumers_time_out() {
    let pops = [
        "BRPOPLPUSH queue done 0.001",
        "BLMOVE queue done LEFT RIGHT 0.001",
    ]
    .repeat(2);
    race("LPUSH queue", &pops, &format!("LLEN done => {JOBS}"));
}

#[test]
fn no_sorted_set_member_is_lost_or_doubled_while_consumers_time_out() {
    let pops = [
        "BZPOPMIN queue 0.001",
        "BZPOPMAX idle queue 0.001",
        "BZMPOP 0.002 1 queue MIN",
    ];
    race("ZADD queue 1", &pops, "DBSIZE => 0");
}

#[test]
fn a_waiter_that_has_gone_is_never_served() {
    let server = four_workers();
    let mut pusher = server.client();
    for wait in [
        "BLPOP queue 0",
        "BLMOVE queue done LEFT LEFT 0",
        "BLPOP queue 0\r\nPING",
    ] {
        let (mut gone, mut patient) = (server.client(), server.client());
        gone.send_raw(format!("{wait}\r\n"));
        pusher.await_info("blocked_clients", 1);
        patient.send("BLPOP queue 0");
        pusher.await_info("blocked_clients", 2);

        drop(gone);
        pusher.await_info("blocked_clients", 1);
        pusher.check("RPUSH queue first second", "2");
        patient.expect("[queue, first]");
        pusher.script("LPOP queue => second\nDBSIZE => 0");
    }
}

#[test]
fn waiters_on_different_workers_are_served_first_come_first() {
    let server = four_workers();
    let mut pusher = server.client();
    let mut waiters: Vec<_> = (0..8).map(|_| server.client()).collect();
    for (waiting, waiter) in (1..).zip(&mut waiters) {
        waiter.send("BLPOP queue 0");
        pusher.await_info("blocked_clients", waiting);
    }
    pusher.check("RPUSH queue 1 2 3 4 5 6 7 8", "8");
    for (place, waiter) in (1..).zip(&mut waiters) {
        waiter.expect(format!("[queue, {place}]"));
    }
}
