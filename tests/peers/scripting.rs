use minium_testkit::Value;

use crate::harness::{Pair, compare, exact};

const LIBRARY: &str = "#!lua name=shop
    redis.register_function{function_name = 'peek', description = 'Reads.', flags = {'allow-stale', 'no-writes'},
        callback = function(keys, args) return {keys, args, redis.call(args[1], keys[1])} end}";

#[test]
fn lua_behaves_as_in_redis() {
    for seed in 0..2 {
        let mut pair = Pair::start(seed);
        for source in include_str!("scripts.txt").lines() {
            pair.same(&["EVAL", source, "1", "key", "argument"]);
        }
        pair.compare_data();
    }
}

#[test]
fn commands_reply_through_a_script_as_in_redis() {
    let rules = [exact(
        "EVAL return(redis.pcall(unpack(ARGV))) 0 \
         {SET key value|GET key|INCR key|MGET key key|DEL key|RPUSH key value|LRANGE key 0 -1\
         |LPOP key 2|BLPOP key 0|TYPE key|ZADD key float member|ZRANGE key 0 -1 WITHSCORES\
         |ZPOPMIN key|SELECT 1}",
    )];
    compare("SADD other member", &rules);
}

#[test]
fn script_commands_and_shebangs_behave_as_in_redis() {
    let mut pair = Pair::start(0);
    pair.script(
        "
        EVAL return -1
        EVAL return 1
        EVAL return x
        EVALSHA short x
        SCRIPT LOAD return(1)
        SCRIPT LOAD return(
        EVALSHA 930269F31393D0BE681588B6AB08DCCEE7D6BB67 0
        SCRIPT EXISTS 930269f31393d0be681588b6ab08dccee7d6bb67 other
        EVAL_RO return(redis.call('SET','k','v')) 0
        EVAL_RO return(redis.call('PUBLISH','channel','v')) 0
        SCRIPT FLUSH now
        SCRIPT FLUSH ASYNC
        EVALSHA_RO 930269f31393d0be681588b6ab08dccee7d6bb67 0
        SCRIPT KILL
        SCRIPT DEBUG NO
        SCRIPT DEBUG maybe
        ",
    );
    for shebang in [
        "#!lua",
        "#!lua\n",
        "#!lua flags=\n",
        "#!lua flags=no-writes,allow-oom\n",
        "#!lua flags=fast\n",
        "#!lua name=x\n",
        "#!python\n",
    ] {
        let source = format!("{shebang} return redis.call('INCR', 'n')");
        pair.same(&["EVAL", &source, "0"]);
        pair.same(&["EVAL_RO", &source, "0"]);
    }
}

#[test]
fn functions_behave_as_in_redis() {
    for seed in 0..2 {
        let mut pair = Pair::start(seed);
        pair.same(&["FUNCTION", "LOAD", LIBRARY]);
        for source in [
            LIBRARY,
            "return 1",
            "#!lua name=a",
            "#!lua\n",
            "#!js name=a\n",
            "#!lua name=a-b\n",
            "#!lua name=a size=1\n",
            "#!lua name=a\n",
            "#!lua name=a\nreturn +",
            "#!lua name=a\nredis.call('PING')",
            "#!lua name=a\nx = 1",
            "#!lua name=a\nredis.register_function('PEEK', function() end)",
            "#!lua name=a\nredis.register_function('f')",
            "#!lua name=a\nredis.register_function('f', 1)",
            "#!lua name=a\nredis.register_function('f-', function() end)",
            "#!lua name=a\nredis.register_function{function_name = 'f'}",
            "#!lua name=a\nredis.register_function{flags = {'fast'}}",
        ] {
            pair.same(&["FUNCTION", "LOAD", source]);
        }
        pair.script(
            "
            FCALL peek 1 k GET
            FCALL_RO PEEK 1 k INCR
            FCALL peek 0
            FCALL peek x
            FCALL absent 0
            FUNCTION LIST WITHCODE LIBRARYNAME S*
            FUNCTION LIST LIBRARYNAME
            FUNCTION STATS
            FUNCTION KILL
            FUNCTION LOAD NOW code
            FUNCTION RESTORE nonsense
            FUNCTION RESTORE nonsense MERGE
            FUNCTION DELETE SHOP
            FUNCTION DELETE shop
            FUNCTION FLUSH now
            FUNCTION LIST
            ",
        );
    }
}

#[test]
fn function_dumps_travel_in_both_directions() {
    let mut pair = Pair::start(0);
    pair.same(&["FUNCTION", "LOAD", LIBRARY]);
    let (minium, redis) = pair.both(&["FUNCTION", "DUMP"]);
    for payload in [&minium, &redis].into_iter().filter_map(Value::as_bytes) {
        for policy in ["APPEND", "REPLACE", "FLUSH"] {
            pair.same(&[b"FUNCTION", &b"RESTORE"[..], payload, policy.as_bytes()]);
            pair.script("FUNCTION LIST WITHCODE");
        }
    }
}
