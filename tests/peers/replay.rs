//! Commands whose outcome depends on the time or on chance, which the log must still repeat.

use crate::harness::crash_repeatedly;

#[test]
fn what_time_and_chance_decided_survives_a_crash() {
    crash_repeatedly(&[
        "SET text{small} {small} {?NX|XX} {?PX moment|EX ttl|KEEPTTL}",
        "{INCR text{small}|INCRBYFLOAT text{small} float|GETEX text{small} {PX moment|PERSIST}}",
        "INCREX text{small} {?PX moment|EX ttl} {?ENX}",
        "PEXPIRE {text|hash|set|zset|list}{small} {moment|pttl} {?NX|GT|LT}",
        "{RENAME|COPY} {text{small} text{small}|hash{small} hash{small}|list{small} list{small}}",
        "{SELECT {0|0|1}|SWAPDB 0 1|MOVE set{small} {0|1}}",
        "HSETEX hash{small} {?FNX|FXX} {?PX moment|EX ttl|KEEPTTL} FIELDS {#small small}",
        "{HINCRBY|HINCRBYFLOAT} hash{small} {small} 1",
        "HPEXPIRE hash{small} {moment|pttl} FIELDS {#small}",
        "SADD set{small} {{+small}|{*word}}",
        "SPEXPIRE set{small} {moment|pttl} MEMBERS {#small}",
        "{SPOP set{small} {?count}|SMOVE set{small} set{small} small}",
        "{SUNIONSTORE|SINTERSTORE|SDIFFSTORE} set{small} {+set{small}}",
        "SORT set{small} BY {nosort|text*} LIMIT 0 3 STORE list{small}",
        "ZADD zset{small} {?INCR} {float} {small}",
        "ZPEXPIRE zset{small} {moment|pttl} MEMBERS {#small}",
        "ZUNIONSTORE zset{small} {#zset{small}|set{small}}",
        "{RPUSH list{small} {+word}|LMOVE list{small} list{small} LEFT RIGHT}",
        "QUEUE.TAKE list{small} {LEFT|RIGHT} {moment|moment|pttl} {?DEAD dead AFTER {1|2}}",
        "XADD stream {?MAXLEN ~ small LIMIT small|IDMP p small} * {word} {word}",
        "XGROUP CREATE stream {g|h} 0 ; XREADGROUP GROUP {g|h} c{small} COUNT 2 STREAMS stream >",
        "XAUTOCLAIM stream {g|h} c{small} {moment} - COUNT 2",
        "PFADD sketch{small} {+word} ; {PFCOUNT|PFDEBUG TODENSE|DEL} sketch{small}",
        "EVAL redis.call('set',KEYS[1],redis.call('time')[2])error() 1 text{small}",
    ]);
}
