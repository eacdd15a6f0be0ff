use crate::harness::{compare, exact};

#[test]
fn transactions_behave_as_in_redis() {
    let rules = [
        exact(
            "MULTI ; {+SET key value ;|INCR key ;|MGET key key ;|DEL key ;|RPUSH key value ;\
             |RENAME key key ;|BLPOP key 0 ;|SELECT {0|1} ;|DBSIZE ;|PING ;} {EXEC|EXEC|DISCARD}",
        ),
        exact(
            "MULTI ; GET {key} ; {MULTI|WATCH key|UNWATCH|NOSUCHCOMMAND value|GET} ; PING ; EXEC",
        ),
        exact("MULTI ; {FLUSHDB|SWAPDB 0 1|MOVE key 1|COPY key key} ; EXEC"),
        exact("{MULTI ; PING ; EXEC|EXEC|DISCARD|UNWATCH}"),
        exact("WATCH {+key}"),
        exact("WATCH {+key}"),
        exact("{SET key value|SETNX key value|INCR key|LPOP key|DEL key|PERSIST key}"),
        exact("{EXPIRE key ttl|RENAME key key|MOVE key 1|SELECT {0|1}|SWAPDB 0 1}"),
    ];
    compare("SADD other member", &rules);
}
