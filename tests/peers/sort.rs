use crate::harness::{compare, exact};

#[test]
fn sorting_behaves_as_in_redis() {
    let rules = [
        exact("{RPUSH list|SADD set} {+small|small|small|number}"),
        exact("ZADD zset {+small small}"),
        exact("{RPUSH|SADD} {key} {+float|word}"),
        exact("{SET w{small} float|HSET h{small} f float|DEL {list|set|zset|w{small}}}"),
        exact(
            "{SORT|SORT_RO} {list|set|zset|key} {?ASC|DESC} {?ALPHA} {?LIMIT count count} {?STORE key}",
        ),
        exact(
            "SORT {list|set|zset} {?BY {w*|h*->f|h*|w*->}} {?DESC} {?LIMIT count count} \
               {?{+GET {w*|#|h*->f|h*->|w}}} {?STORE stored}",
        ),
        exact("SORT {list|zset} BY nosort {?DESC} {?LIMIT count count} {?GET w*} {?STORE stored}"),
        exact("SORT set BY nosort {?DESC} {?LIMIT count count} STORE stored"),
    ];
    compare("SET other text", &rules);
}
