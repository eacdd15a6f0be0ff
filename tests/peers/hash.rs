use crate::harness::{compare, exact, near, pairs, sample, scan, unordered};

#[test]
fn hashes_behave_as_in_redis() {
    let rules = [
        exact("{HSET|HMSET} {key} {+field value}"),
        exact("HSET {key} {*word value}"),
        exact("HSETNX {key} {field} {value}"),
        exact("HDEL {key} {+field}"),
        exact("HDEL {key} {*word}"),
        exact("HGETDEL {key} FIELDS {#field}"),
        exact("{HGET|HEXISTS|HSTRLEN} {key} {field|word}"),
        exact("HMGET {key} {+field|word}"),
        exact("{HLEN|HLEN|DEL} {key}"),
        exact("HINCRBY {key} {field} {int}"),
        exact("HINCRBYFLOAT {key} {field} {float}"),
        pairs("HGETALL {key}"),
        unordered("{HKEYS|HVALS} {key}"),
        sample("HRANDFIELD {key} {?count|count WITHVALUES}", "HGETALL"),
        scan("HSCAN {key} 0 {?MATCH pattern} {?COUNT count} {?NOVALUES}"),
    ];
    compare("SADD other member", &rules);
}

#[test]
fn small_hashes_keep_the_order_that_redis_keeps() {
    let rules = [
        exact("HSET {key} {+m{small} number}"),
        exact("HDEL {key} m{small}"),
        exact("{HGETALL|HKEYS|HVALS|OBJECT ENCODING} {key}"),
    ];
    compare("SET other text", &rules);
}

#[test]
fn field_deadlines_behave_as_in_redis() {
    let rules = [
        exact("HSET {key} {+small small}"),
        exact("HSET {key} {*word small}"),
        exact("{HDEL key small|HINCRBY key small small|HINCRBYFLOAT key small small}"),
        exact("{HEXPIRE key ttl|HPEXPIRE key pttl} {?NX|XX} FIELDS {#small}"),
        // Only absolute times can tie, so only they are given GT and LT.
        exact("{HEXPIREAT key at|HPEXPIREAT key pat} {?NX|XX|GT|LT} FIELDS {#small}"),
        exact("HEXPIREAT {key} {at} {?NX} FIELDS {#small} {?GT|LT}"),
        exact("HPERSIST {key} FIELDS {#small}"),
        exact("HGETEX {key} {?EX ttl|PX pttl|EXAT at|PXAT pat|PERSIST} FIELDS {#small} {?PERSIST}"),
        exact(
            "HSETEX {key} {?FNX|FXX} {?EX ttl|PX pttl|EXAT at|PXAT pat|KEEPTTL} FIELDS {#small value}",
        ),
        exact("{RENAME key key|COPY key key REPLACE|HLEN key}"),
        near("{HTTL|HEXPIRETIME} {key} FIELDS {#small}", 1),
        near("{HPTTL|HPEXPIRETIME} {key} FIELDS {#small}", 1000),
    ];
    compare("SADD other member", &rules);
}
