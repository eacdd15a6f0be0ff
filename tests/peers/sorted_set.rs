use crate::harness::{compare, exact, sample, scan};

const SETUP: &str = "RPUSH other element\nDEL plain\nSADD plain m1 m2 m3 1 2";

#[test]
fn sorted_sets_behave_as_in_redis() {
    let rules = [
        exact("ZADD {key} {+float member}"),
        exact("ZADD {key} {+float member}"),
        exact("ZADD {key} {*small word|number word|{small}.{small}{small} word}"),
        exact("ZADD {key} {?NX|XX} {?GT|LT} {?CH} {?INCR} {float} {member} {?float member}"),
        exact("ZINCRBY {key} {float} {member|word}"),
        exact("ZREM {key} {+member|word}"),
        exact("{ZCARD key|ZSCORE key member|ZMSCORE key {+member|word}}"),
        exact("{ZRANK|ZREVRANK} {key} {member|word} {?WITHSCORE}"),
        exact("ZCOUNT {key} {?(}{float|-inf} {?(}{float|+inf}"),
        exact("{ZRANGE|ZREVRANGE} {key} {index} {index} {?REV} {?WITHSCORES}"),
        exact(
            "ZRANGE {key} {?(}{float} {?(}{float} BYSCORE {?REV} {?LIMIT count count} {?WITHSCORES}",
        ),
        exact(
            "{ZRANGEBYSCORE|ZREVRANGEBYSCORE} {key} {?(}{float|-inf} {?(}{float|inf} {?LIMIT count count}",
        ),
        exact(
            "ZRANGESTORE {key} {key} {index index|float float BYSCORE} {?REV} {?LIMIT count count}",
        ),
        exact("{ZREMRANGEBYRANK key index index|ZREMRANGEBYSCORE key {?(}{float} {?(}{float}}"),
        exact("{ZPOPMIN|ZPOPMAX} {key} {?count}"),
        exact("{ZMPOP|BZMPOP 0.001} {#key} {MIN|MAX} {?COUNT count}"),
        exact("{BZPOPMIN|BZPOPMAX} {+key} 0.001"),
        exact(
            "{ZUNION|ZINTER} {#key|plain} {?WEIGHTS {=float}} {?AGGREGATE {SUM|MIN|MAX|COUNT}} {?WITHSCORES}",
        ),
        exact(
            "{ZUNIONSTORE|ZINTERSTORE} {key} {#key|plain} {?WEIGHTS {=float}} {?AGGREGATE {MIN|MAX}}",
        ),
        exact("{ZDIFF|ZDIFFSTORE key} {#key|plain} {?WITHSCORES}"),
        exact("ZINTERCARD {#key|plain} {?LIMIT count}"),
        sample(
            "ZRANDMEMBER {key} {?count {?WITHSCORES}}",
            "ZRANGE {key} 0 -1 WITHSCORES",
        ),
        scan("ZSCAN {key} 0 {?MATCH pattern} {?COUNT count}"),
    ];
    compare(SETUP, &rules);
}

#[test]
fn ranges_of_names_behave_as_in_redis() {
    let rules = [
        exact("ZADD {key} {+0 member}"),
        exact("ZADD {key} {*0 word}"),
        exact("{ZLEXCOUNT|ZREMRANGEBYLEX} {key} {-|{[|(}{member|word}} {{[|(}{member|word}|+}"),
        exact(
            "{ZRANGEBYLEX|ZREVRANGEBYLEX} {key} {-|+|{[|(}{member|word}} {-|+|{[|(}{member|word}} {?LIMIT count count}",
        ),
        exact(
            "{ZRANGE|ZRANGESTORE key} {key} {-|+|{[|(}{word}} {-|+|{[|(}{word}} BYLEX {?REV} {?LIMIT count count}",
        ),
    ];
    compare(SETUP, &rules);
}
