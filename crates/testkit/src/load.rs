//! Seeded writes of every kind that all three programs have.

use fastrand::Rng;

use crate::{Client, Value, show};

const SCRIPT: &str = "local n = redis.call('INCR', KEYS[1]) \
    redis.call('SADD', KEYS[2], n, redis.call('TIME')[2]) \
    return redis.call('SPOP', KEYS[2])";

impl Client {
    /// Sends `count` writes, many of which would not have the same effect if they were run again.
    #[track_caller]
    pub fn write_at_random(&mut self, rng: &mut Rng, count: usize) {
        let commands: Vec<_> = (0..count).flat_map(|_| compose(rng)).collect();
        for (command, reply) in commands.iter().zip(self.pipeline(&commands)) {
            let is_expected = |text: &[u8]| text.starts_with(b"BUSYGROUP");
            let failed = matches!(&reply, Value::Error(text) if !is_expected(text));
            assert!(!failed, "{command}: {}", show(&reply));
        }
    }
}

fn compose(rng: &mut Rng) -> Vec<String> {
    let (a, b, n) = (rng.u8(..6), rng.u8(..6), rng.u8(..50));
    let in_block = |command: String| format!("MULTI ; {command} ; INCR blocks ; EXEC");
    let create_group = format!("XGROUP CREATE stream{a} g 0 MKSTREAM");
    let commands = match rng.u8(..26) {
        0 => format!("SELECT {}", a % 3),
        1 => format!("SET text{a} {n} EX {}", 1000 + u32::from(n)),
        2 => format!("SET brief{a} {n} PX {}", 1 + n),
        3 => format!("APPEND brief{a} {n}"),
        4 => format!("INCRBYFLOAT float{a} 0.{n}"),
        5 => format!("GETEX text{a} EX 2000 ; APPEND text{b} {n}"),
        6 | 7 => format!("RPUSH list{a} {n} {b}"),
        8 => in_block(format!("BLMOVE list{a} list{b} LEFT RIGHT 0")),
        9 => in_block(format!("BRPOP list{a} list{b} 0")),
        10 => format!("SADD set{a} {n} x{n} {b}"),
        11 => format!("SPOP set{a} {b}"),
        12 => format!("ZINCRBY scores{a} {b}.5 m{n}"),
        13 => format!("ZMPOP 1 scores{a} MIN COUNT 2"),
        14 => format!("HSET hash{a} f{b} {n} ; HINCRBYFLOAT hash{a} sum 1.5"),
        15 => format!("HEXPIRE hash{a} 1000 FIELDS 1 f{b}"),
        16 => format!("HSETEX hash{a} PX {} FIELDS 1 brief {n}", 1 + n),
        17 | 18 => format!("XADD stream{a} MAXLEN ~ 20 * f {n}"),
        19 => format!("{create_group} ; XREADGROUP GROUP g c{b} COUNT 2 STREAMS stream{a} >"),
        20 => format!("{create_group} ; XAUTOCLAIM stream{a} g c{b} 0 0 COUNT 1"),
        21 => format!("EVAL \"{SCRIPT}\" 2 count{a} set{b}"),
        22 => format!("PFADD sketch {n} {a}{n} ; SETBIT bits {n} 1"),
        23 => format!("SORT set{a} ALPHA STORE list{b}"),
        24 => format!("COPY list{a} list{} REPLACE", (a + 1) % 6),
        _ => format!("PUBLISH news {n} ; DEL scores{a}"),
    };
    commands.split(" ; ").map(String::from).collect()
}
