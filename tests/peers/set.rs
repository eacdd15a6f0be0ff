use crate::harness::{compare, exact, popped, sample, scan, unordered};

#[test]
fn sets_behave_as_in_redis() {
    let rules = [
        exact("SADD {key} {+member}"),
        exact("SADD {key} {+int}"),
        exact("{SADD|SREM} {key} {*number}"),
        exact("{SADD|SREM} {key} {*word|number}"),
        exact("SREM {key} {+member|int}"),
        exact("SISMEMBER {key} {member|word|number}"),
        exact("SMISMEMBER {key} {+member|word|number}"),
        exact("SMOVE {key} {key} {member|number}"),
        exact("{SCARD|DEL} {key}"),
        exact("{SINTERSTORE|SUNIONSTORE|SDIFFSTORE} {key} {+key}"),
        exact("SINTERCARD {#key} {?LIMIT count}"),
        unordered("SMEMBERS {key}"),
        unordered("{SINTER|SUNION|SDIFF} {+key}"),
        sample("SRANDMEMBER {key} {?count}", "SMEMBERS"),
        popped("SPOP {key} {?count}", "SRANDMEMBER", "SREM"),
        scan("SSCAN {key} 0 {?MATCH pattern} {?COUNT count}"),
    ];
    compare("HSET other field value", &rules);
}

#[test]
fn small_integer_sets_combine_as_in_redis() {
    let rules = [
        exact("SADD {key} {+small|number|70000|-5000000000}"),
        exact("SREM {key} {+small}"),
        unordered("{SMEMBERS|DEL} n{small}"),
        exact("{SUNIONSTORE|SINTERSTORE|SDIFFSTORE} n{small} {+key}"),
        unordered("{SINTER|SUNION|SDIFF} {+key}"),
    ];
    compare("SET other text", &rules);
}
