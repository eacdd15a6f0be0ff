//! A queue whose consumers and server die at random. `MINIUM_JOBS` sets its length.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, SystemTime};

use fastrand::Rng;
use minium_testkit::{Client, Server, Value, eventually, show};

const DEFAULT_JOBS: usize = 4000;
const CONSUMERS: u64 = 4;
const MAX_DELIVERIES: i64 = 3;
/// Every job whose number this divides fails each time.
const POISON: usize = 97;

/// Pushes the next jobs and counts all so far, so that a lost reply cannot cause a second push.
const PRODUCE: &str = "local n = tonumber(redis.call('GET', 'produced') or 0) \
    for job = n, math.min(n + 100, tonumber(ARGV[1])) - 1 do \
        redis.call('LPUSH', 'jobs', job) n = redis.call('INCR', 'produced') \
    end return n";

/// Takes pairs of a receipt and a job. Notes and returns the jobs whose lease still stood.
const FINISH: &str = "local done = {} \
    for i = 1, #ARGV, 2 do if redis.call('QUEUE.ACK', 'jobs', ARGV[i]) == 1 then \
        redis.call('RPUSH', 'done', ARGV[i + 1]) done[#done + 1] = ARGV[i] \
    end end return done";

/// What a consumer knows of one lease. Times are Unix milliseconds.
struct Delivery {
    job: usize,
    number: i64,
    receipt: String,
    /// The lease was live from no later than `received_at` to no earlier than `held_until`.
    received_at: u128,
    held_until: u128,
    acknowledged: bool,
}

fn now() -> u128 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis()
}

/// A connection that comes back after either side has died.
struct Link {
    port: u16,
    client: Option<Client>,
}

impl Link {
    fn to(port: u16) -> Self {
        Self { port, client: None }
    }

    /// `None` if the command may or may not have run.
    fn call(&mut self, command: String) -> Option<Value> {
        let client = self.client.take().map(Ok);
        let client = client.unwrap_or_else(|| Client::connect(self.port));
        match client.and_then(|mut client| Ok((client.try_call(&command)?, client))) {
            Ok((Value::Error(error), _)) => {
                assert!(error.starts_with(b"LOADING"), "{}", error.escape_ascii());
            }
            Ok((reply, client)) => {
                self.client = Some(client);
                return Some(reply);
            }
            Err(_) => {}
        }
        thread::sleep(Duration::from_millis(5));
        None
    }
}

struct Run {
    port: u16,
    jobs: usize,
    deliveries: AtomicUsize,
    is_over: AtomicBool,
}

impl Run {
    fn produce(&self) {
        let (mut link, mut pushed) = (Link::to(self.port), 0);
        while pushed < self.jobs && !self.is_over.load(Relaxed) {
            if let Some(reply) = link.call(format!("EVAL \"{PRODUCE}\" 0 {}", self.jobs)) {
                let total = reply.as_int().unwrap() as usize;
                assert!(total > pushed, "an acknowledged push was lost");
                pushed = total;
            }
        }
    }

    fn consume(&self, mut rng: Rng) -> Vec<Delivery> {
        let (mut link, mut seen) = (Link::to(self.port), Vec::new());
        let mut stalled = 0..0;
        while !self.is_over.load(Relaxed) {
            let first = seen.len();
            seen.extend(take(&mut link, &mut rng));
            self.deliveries.fetch_add(seen.len() - first, Relaxed);
            match rng.u8(..20) {
                0 => link = Link::to(self.port),
                // It finishes these whenever it next stalls, most likely too late.
                1 => {
                    let late = std::mem::replace(&mut stalled, first..seen.len());
                    settle(&mut link, &mut seen[late], &mut rng);
                }
                _ => settle(&mut link, &mut seen[first..], &mut rng),
            }
        }
        seen
    }

    /// Kills the server again and again, until the queue is gone.
    fn disrupt(&self, server: &mut Server, mut rng: Rng) {
        let is_drained = |server: &Server| {
            let replies = server.client().pipeline(["GET produced", "EXISTS jobs"]);
            show(&Value::Array(replies)) == format!("[{}, 0]", self.jobs)
        };
        while !is_drained(server) {
            let goal = self.deliveries.load(Relaxed) + rng.usize(..=self.jobs.min(200_000) / 4);
            eventually(|| self.deliveries.load(Relaxed) > goal || is_drained(server));
            if rng.bool() {
                server.client().call("BGREWRITEAOF");
                thread::sleep(Duration::from_millis(rng.u64(..50)));
            }
            server.restart();
        }
    }
}

fn take(link: &mut Link, rng: &mut Rng) -> Vec<Delivery> {
    let (asked_at, lease, count) = (now(), rng.u128(20..400), rng.u8(1..40));
    let reply = link.call(format!(
        "QUEUE.TAKE jobs RIGHT {lease} COUNT {count} BLOCK 20 DEAD dead AFTER {MAX_DELIVERIES}"
    ));
    let received_at = now();
    let taken = reply.iter().flat_map(|reply| reply.as_slice().unwrap());
    let delivery = |taken: &[Value]| Delivery {
        receipt: show(&taken[0]),
        job: show(&taken[1]).parse().unwrap(),
        number: taken[2].as_int().unwrap(),
        received_at,
        held_until: asked_at + lease,
        acknowledged: false,
    };
    taken.map(|job| delivery(job.as_slice().unwrap())).collect()
}

fn settle(link: &mut Link, deliveries: &mut [Delivery], rng: &mut Rng) {
    let mut finish = format!("EVAL \"{FINISH}\" 0");
    for delivery in deliveries.iter_mut() {
        let receipt = &delivery.receipt;
        if delivery.job % POISON == 0 {
            delivery.held_until = delivery.held_until.min(now());
            link.call(format!("QUEUE.NACK jobs {receipt} DELAY {}", rng.u8(..3)));
        } else {
            finish += &format!(" {receipt} {}", delivery.job);
        }
    }
    if let Some(done) = link.call(finish) {
        let done: HashSet<_> = done.as_slice().unwrap().iter().map(show).collect();
        for delivery in deliveries {
            delivery.acknowledged = done.contains(&delivery.receipt);
        }
    }
}

/// Lets the other threads end, also when a check has failed.
struct Curtain<'a>(&'a Run);

impl Drop for Curtain<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, Relaxed);
    }
}

#[test]
fn every_job_ends_done_or_dead_and_is_never_held_twice() {
    let mut server = Server::with(&["--auto-aof-rewrite-min-size", "4mb"]);
    let run = &Run {
        port: server.port(),
        jobs: std::env::var("MINIUM_JOBS").map_or(DEFAULT_JOBS, |jobs| jobs.parse().unwrap()),
        deliveries: AtomicUsize::new(0),
        is_over: AtomicBool::new(false),
    };
    let mut deliveries: Vec<_> = thread::scope(|scope| {
        let curtain = Curtain(run);
        scope.spawn(|| run.produce());
        let consumers: Vec<_> = (0..CONSUMERS)
            .map(|seed| scope.spawn(move || run.consume(Rng::with_seed(seed))))
            .collect();
        run.disrupt(&mut server, Rng::new());
        drop(curtain);
        let seen = consumers.into_iter().map(|thread| thread.join().unwrap());
        seen.flatten().collect()
    });

    let mut client = server.client();
    let [done, dead] = ["done", "dead"].map(|list| {
        let jobs = client.call(format!("LRANGE {list} 0 -1"));
        let jobs = jobs.as_slice().unwrap().iter();
        jobs.map(|job| show(job).parse().unwrap())
            .collect::<Vec<usize>>()
    });
    let mut ended = [&done[..], &dead].concat();
    ended.sort_unstable();
    assert!(ended.into_iter().eq(0..run.jobs), "lost or repeated jobs");
    println!("{} done, {} dead", done.len(), dead.len());

    let done: HashSet<_> = done.into_iter().collect();
    let mut receipts = HashSet::new();
    for delivery in &deliveries {
        let job = delivery.job;
        assert!(receipts.insert(&delivery.receipt), "a receipt came twice");
        assert!(delivery.number <= MAX_DELIVERIES, "job {job} lived on");
        assert!(!delivery.acknowledged || done.contains(&job), "job {job}");
    }
    deliveries.sort_unstable_by_key(|delivery| (delivery.job, delivery.number));
    for [earlier, later] in deliveries.array_windows() {
        let (job, is_apart) = (earlier.job, earlier.held_until <= later.received_at);
        assert!(
            job != later.job
                || (earlier.number < later.number && is_apart && !earlier.acknowledged),
            "job {job} was held twice"
        );
    }
}
