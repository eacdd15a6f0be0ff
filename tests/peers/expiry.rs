use crate::harness::{compare, exact, near};

#[test]
fn deadlines_behave_as_in_redis() {
    let rules = [
        exact("SET {key} {small} {?KEEPTTL}"),
        exact("{APPEND|GETSET|INCRBY|RPUSH} {key} {small}"),
        exact("{EXPIRE key ttl|PEXPIRE key pttl} {?NX|XX}"),
        // Only absolute times can tie, so only they are given GT and LT.
        exact("{EXPIREAT key at|PEXPIREAT key pat} {?NX|XX|GT|LT} {?NX|XX|GT|LT}"),
        exact("{EXPIRE|PEXPIRE|EXPIREAT} {key} 9223372036854775807"),
        exact("{EXPIREAT|PEXPIREAT} {key} {small}"),
        exact("{SET key value|GETEX key} {EXAT|PXAT} {small}"),
        exact("PERSIST {key}"),
        exact("{RENAME key key|COPY key key REPLACE}"),
        exact("EXISTS {+key}"),
        near("{TTL|EXPIRETIME} {key}", 1),
        near("{PTTL|PEXPIRETIME} {key}", 1000),
    ];
    compare("SADD other member", &rules);
}
