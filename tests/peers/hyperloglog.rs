use crate::harness::{Pair, compare, exact};

#[test]
fn hyperloglogs_behave_as_in_redis() {
    let rules = [
        exact("PFADD {key} {?member}"),
        exact("PFADD {key} {+word}"),
        exact("PFADD {key} {*word}"),
        exact("PFCOUNT {key}"),
        exact("PFCOUNT {+key}"),
        exact("PFMERGE {+key}"),
        exact("PFDEBUG {ENCODING|DECODE|DECODE|TODENSE|bogus} {key}"),
        exact("GET {key}"),
        exact("DEL {key} {key}"),
    ];
    compare("SET other text", &rules);
}

#[test]
fn a_growing_hyperloglog_has_the_bytes_and_the_count_of_redis() {
    let mut pair = Pair::start(0);
    // With this much room, runs of equal ranks are cut and joined before the form turns dense.
    pair.script("CONFIG SET hll-sparse-max-bytes 9000");
    for round in 0..60 {
        let elements = (0..round * 20).map(|number| format!("{round}:{number}"));
        let mut command = vec!["PFADD".to_owned(), "k".to_owned()];
        command.extend(elements);
        pair.same(&command);
        pair.script("GET k\nPFCOUNT k\nGET k");
    }
    pair.script("PFDEBUG GETREG k");
}
