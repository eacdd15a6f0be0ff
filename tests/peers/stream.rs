use minium_testkit::Value;

use crate::harness::{Command, Pair, Rule, compare, custom, exact};

/// Small blocks, so that ranges and trims cross them. Both servers then cut at the same entries.
const SETUP: &str = "SET other text
    CONFIG SET stream-node-max-entries 3 stream-node-max-bytes 0";

/// No count in these tests gets this large, and no time since the epoch is this small.
const TIMES: std::ops::Range<i64> = 1 << 40..1 << 50;

#[test]
fn streams_behave_as_in_redis() {
    let rules = [
        exact("XADD {key} {small}{small}-* {+word word}"),
        exact(
            "XADD {key} {number}-* {+word value} ; XADD k0 {number}-{small} a b ; XADD k0 3000-* a b",
        ),
        exact("XADD {key} {?NOMKSTREAM} {?MAXLEN|MINID} {?~|=} {count} {?LIMIT count} 3000-* a b"),
        exact("XADD {key} {int|int-int|int-*|0-0|-|+} a b"),
        exact("XTRIM {key} {MAXLEN|MINID} {?~|=} {int|number} {?LIMIT count}"),
        exact("XDEL {key} {+small|number|3000-{small}|3000-{int}}"),
        exact("XLEN {key}"),
        exact(
            "{XRANGE|XREVRANGE} {key} {-|+|int|({int}|3000-{int}} {+|-|number|(3000-{small}} {?COUNT count}",
        ),
        exact("XREAD {?COUNT count} STREAMS {key} {key} {0|int|$|+|3000-{small}} {0|number|>|+}"),
        exact("MULTI ; XREAD BLOCK {0|int} STREAMS {key} {0|$} ; EXEC"),
        exact("XSETID {key} {int|3000-{int}} {?ENTRIESADDED int} {?MAXDELETEDID int}"),
        exact("XCFGSET {key} {?IDMP-DURATION int} {?IDMP-MAXSIZE int}"),
        exact("DEL {key}"),
        timeless("XINFO STREAM {key} {?FULL|FULL COUNT count}"),
    ];
    compare(SETUP, &rules);
}

#[test]
fn consumer_groups_behave_as_in_redis() {
    let rules = [
        exact("XADD {k0|k1} 1-* a b ; XADD k0 1-* a b ; XADD k0 1-* c d"),
        exact("XGROUP CREATE {k0|k1|key} {g|h} {0|$|1-{int}} {?MKSTREAM} {?ENTRIESREAD count}"),
        exact("XGROUP SETID {k0|key} {g|h} {0|$|1-{int}} {?ENTRIESREAD count}"),
        exact("XGROUP {CREATECONSUMER|DELCONSUMER} {k0|key} {g|h} c{small}"),
        exact("XGROUP DESTROY {key} {g|h}"),
        exact(
            "XREADGROUP GROUP {g|h} c{small} {?COUNT count} {?NOACK} STREAMS k0 {>|>|>|0|1-{int}}",
        ),
        exact("XREADGROUP GROUP g c{small} COUNT {small} STREAMS k0 {k1|key} > {>|0|$}"),
        exact("XACK {k0|key} {g|h} {+1-{small}|1-{small}{small}}"),
        exact(
            "XNACK {k0|k0|key} {g|h} {SILENT|FAIL|FATAL} IDS {#1-{small}|1-{int}} {?RETRYCOUNT count} {?FORCE}",
        ),
        exact(
            "XCLAIM {k0|k0|key} {g|h} c{small} {0|9999999} {+1-{small}|1-{int}} {?RETRYCOUNT count} {?FORCE} {?JUSTID} {?LASTID 1-{small}}",
        ),
        exact(
            "XAUTOCLAIM {k0|k0|key} {g|h} c{small} {0|9999999} {-|1-{int}|(1-{small}} {?COUNT count} {?JUSTID}",
        ),
        exact("XDEL k0 1-{small|int}"),
        exact("XDELEX {k0|key} {?KEEPREF|DELREF|ACKED} IDS {#1-{small}|1-{int}}"),
        exact("XACKDEL {k0|key} {g|h} {?KEEPREF|DELREF|ACKED} IDS {#1-{small}|1-{int}}"),
        exact("XTRIM k0 {MAXLEN {?~} {small}{small}|MINID {?~} 1-{small}} {?KEEPREF|DELREF|ACKED}"),
        exact("XPENDING {k0|key} {g|h}"),
        exact("XINFO GROUPS {k0|key}"),
        exact("DEL {key}"),
        timeless("XINFO STREAM {k0|k1} FULL COUNT 0"),
        idle_aside("XPENDING {k0|key} {g|h} {?IDLE 9999999} {-|1-{int}} + {count} {?c{small}}"),
        idle_aside("XINFO CONSUMERS {k0|key} {g|h}"),
        idle_aside(
            "XREADGROUP GROUP {g|h} c{small} COUNT {small} CLAIM {0|9999999} {?NOACK} STREAMS k0 >",
        ),
    ];
    compare(SETUP, &rules);
}

/// The same, but for times of day and for the shape of Redis's index.
fn timeless(template: &'static str) -> Rule {
    custom(template, |pair, command| {
        same_but_for(pair, command, |before, value| match value {
            Value::Int(number) => {
                TIMES.contains(number)
                    || is_one_of(before.last(), &["radix-tree-keys", "radix-tree-nodes"])
            }
            _ => false,
        });
    })
}

/// The same, but for how long things have been idle. That follows its name, or is third in a row.
fn idle_aside(template: &'static str) -> Rule {
    custom(template, |pair, command| {
        same_but_for(pair, command, |before, value| {
            let is_idle_time = before.len() == 2 || is_one_of(before.last(), &["idle", "inactive"]);
            is_idle_time && matches!(value, Value::Int(0..))
        });
    })
}

fn is_one_of(value: Option<&Value>, names: &[&str]) -> bool {
    names
        .iter()
        .any(|name| value.and_then(Value::as_bytes) == Some(name.as_bytes()))
}

/// Picks out a value, given those before it in its array, or its key in a map.
type Pick = fn(&[Value], &Value) -> bool;

fn same_but_for(pair: &mut Pair, command: &Command, ignored: Pick) {
    let (mut minium, mut redis) = pair.both(command);
    blank(&[], &mut minium, ignored);
    blank(&[], &mut redis, ignored);
    pair.assert_same(&minium, &redis);
}

fn blank(before: &[Value], value: &mut Value, ignored: Pick) {
    match value {
        Value::Array(all) => {
            for at in 0..all.len() {
                let (before, rest) = all.split_at_mut(at);
                blank(before, &mut rest[0], ignored);
            }
        }
        Value::Map(pairs) => {
            for (key, value) in pairs {
                blank(std::slice::from_ref(key), value, ignored);
            }
        }
        _ if ignored(before, value) => *value = Value::Status(b"ignored".into()),
        _ => {}
    }
}
