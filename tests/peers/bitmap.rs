use crate::harness::{compare, custom, exact};

#[test]
fn bitmaps_behave_as_in_redis() {
    let rules = [
        exact("SET {key} {value|int}"),
        exact("DEL {key}"),
        exact("SETBIT {key} {count|small|number} {0|1|1|small}"),
        exact("SETBIT {key} {200000|4294967296|#1} {0|1}"),
        exact("GETBIT {key} {index}"),
        // A start without an end is Valkey's syntax, which Redis refuses.
        custom(
            "BITCOUNT {key} {?index index} {?BIT|BYTE}",
            |pair, command| {
                if command.len() != 3 {
                    pair.same(command);
                }
            },
        ),
        exact("BITPOS {key} {0|1} {?index}"),
        exact("BITPOS {key} {0|1|small} {index} {index} {?BIT|BYTE}"),
        exact("BITOP {AND|OR|XOR|NOT|DIFF|DIFF1|ANDOR|ONE} {key} {+key}"),
        exact("BITFIELD_RO {key} {+GET i5 index|GET u63 number|GET i64 #3} {?SET u1 0 1}"),
        exact(
            "BITFIELD {key} {?OVERFLOW SAT|OVERFLOW FAIL|OVERFLOW WRAP} {SET|INCRBY} \
             {i1|u1|i5|u4|u8|i16|u31|i63|u63|i64|u64} {small|count|#2} {int} GET i64 {small}",
        ),
        exact("BITFIELD {key} {+SET i4 small int|INCRBY u3 small int|OVERFLOW FAIL|GET u8 count}"),
    ];
    compare("RPUSH other element", &rules);
}
