use crate::harness::{compare, exact, near};

#[test]
fn strings_behave_as_in_redis() {
    let rules = [
        exact("SET {key} {value|int|float}"),
        exact("SET {key} {value} {?NX|XX} {?GET} {?EX ttl|PX pttl|EXAT at|PXAT pat|KEEPTTL}"),
        exact("SET {key} {value} {+NX|XX|GET|KEEPTTL|EX ttl|PXAT pat}"),
        exact("SET {key} {small} {IFEQ|IFNE} {small} {?GET}"),
        exact("SET {key} {small} {IFDEQ|IFDNE} {small|0123456789abcdef}"),
        exact("DELEX {key} {?{IFEQ|IFNE|IFDEQ|IFDNE} {small|0123456789abcdef}}"),
        exact("DIGEST {key}"),
        exact(
            "INCREX {key} {?BYINT int|BYFLOAT float} {?LBOUND int} {?UBOUND int} {?SATURATE} \
             {?EX ttl|PXAT pat|PERSIST} {?ENX}",
        ),
        exact("{SETNX|GETSET|APPEND} {key} {value}"),
        exact("{SETEX key ttl|PSETEX key pttl} {value}"),
        exact("{GET|GET|GETDEL|STRLEN} {key}"),
        exact("GETEX {key} {?EX ttl|PX pttl|EXAT at|PXAT pat|PERSIST} {?PERSIST}"),
        exact("{MSET|MSETNX} {+key value}"),
        exact("MSETEX {#key value} {?NX|XX} {?EX ttl|PX pttl|EXAT at|PXAT pat|KEEPTTL}"),
        exact("MGET {+key}"),
        exact("{GETRANGE|SUBSTR} {key} {index} {index}"),
        exact("SETRANGE {key} {small|small|count|536870912|9223372036854775807} {value}"),
        exact("{INCR|DECR} {key}"),
        exact("{INCRBY|DECRBY} {key} {int}"),
        exact("INCRBYFLOAT {key} {float}"),
        exact("MSET a {word}{word}{word} b {word}{word}"),
        exact("LCS a {b|b|missing|other} {?LEN} {?IDX} {?MINMATCHLEN count} {?WITHMATCHLEN}"),
        exact("DEL {key}"),
        near("TTL {key}", 1),
    ];
    compare("RPUSH other element", &rules);
}
