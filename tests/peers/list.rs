use crate::harness::{compare, exact};

#[test]
fn lists_behave_as_in_redis() {
    let rules = [
        exact("{LPUSH|RPUSH|LPUSHX|RPUSHX} {key} {+value}"),
        exact("{LPUSH|RPUSH} {key} {*value}"),
        exact("{LPOP|RPOP} {key} {?count|count|int}"),
        exact("LMPOP {#key} {LEFT|RIGHT|right|UP} {?COUNT count}"),
        exact("LMPOP {count} {+key} LEFT {?COUNT}"),
        exact("LMOVE {key} {key} {LEFT|RIGHT} {LEFT|RIGHT|left|UP}"),
        exact("RPOPLPUSH {key} {key}"),
        exact("LLEN {key}"),
        exact("LINDEX {key} {index}"),
        exact("LRANGE {key} {index} {index}"),
        exact("LPOS {key} {value} {?RANK index} {?COUNT count} {?MAXLEN index}"),
        // Redis cuts this index to 32 bits while a list is small.
        exact("LSET {key} {count|number} {value}"),
        exact("LINSERT {key} {BEFORE|AFTER|after|BESIDE} {value} {value}"),
        exact("LREM {key} {index} {value}"),
        exact("LTRIM {key} {small|index} {-1|-2|index}"),
        exact("MULTI ; {BLPOP|BRPOP} {+key} {0|float} ; EXEC"),
        exact("MULTI ; BLMPOP {0|float} {#key} {LEFT|RIGHT|UP} {?COUNT count} ; EXEC"),
        exact("MULTI ; {BRPOPLPUSH key key|BLMOVE key key LEFT RIGHT} {0|float} ; EXEC"),
    ];
    compare("SET other text", &rules);
}
