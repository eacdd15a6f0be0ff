use crate::harness::{compare, exact, near, sample, scan, unordered};

#[test]
fn commands_on_keys_and_databases_behave_as_in_redis() {
    let rules = [
        exact("SET {key} {value} {?PXAT pat}"),
        exact("MSET {+m{small}{small} value}"),
        exact("{RPUSH|SADD} {key} {{+member}|{*word}}"),
        exact("{HSET key field|ZADD key float} {value}"),
        exact("{DEL|UNLINK} {key}"),
        exact("{DEL|UNLINK} {+m{small}{small}}"),
        exact("{EXISTS|TOUCH} {+key}"),
        exact("TYPE {key}"),
        exact("{RENAME|RENAMENX} {key} {key}"),
        exact("COPY {key} {key} {?DB {0|1|2|16|-1}} {?REPLACE}"),
        exact("MOVE {key} {0|1|2|16|-1}"),
        exact("SELECT {0|0|1|2|16|-1|4294967296}"),
        exact("SWAPDB {0|1|2} {0|1|2|16|-1}"),
        exact("{DBSIZE|DBSIZE|DBSIZE|FLUSHDB {?SYNC|ASYNC}}"),
        exact("{PING {?value}|ECHO value}"),
        near("PEXPIRETIME {key}", 1000),
        unordered("KEYS {pattern}"),
        sample("RANDOMKEY", "KEYS *"),
        scan("SCAN 0 {?MATCH pattern} {?COUNT {20|1000|0|-1}} {?TYPE {string|LIST|zset}}"),
    ];
    compare("SET other text", &rules);
}
