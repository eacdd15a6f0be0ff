//! Sorted sets, through a socket.

use minium_testkit::Server;

/// A packed set and a tree must behave alike, so each transcript runs on both.
fn on_both_forms(transcript: &str) {
    let server = Server::start();
    let mut client = server.client();
    for (filler, encoding) in [("x".to_owned(), "listpack"), ("x".repeat(100), "skiplist")] {
        client.script(format!(
            "FLUSHALL => OK
             ZADD z 1 a 2 b 3 c 4 d 9 {filler} => 5
             ZREM z {filler} => 1
             OBJECT ENCODING z => {encoding}"
        ));
        client.script(transcript);
    }
}

#[test]
fn options_say_which_members_zadd_touches_and_counts() {
    on_both_forms(
        "ZADD z NX 9 a 5 e => 1
         ZADD z XX CH 9 a 6 f => 1
         ZADD z GT CH 1 a 7 b => 1
         ZADD z LT CH 8 a 8 b => 1
         ZADD z GT INCR -1 a => nil
         ZADD z INCR 0 a => 8
         ZMSCORE z a b e f => [8, 7, 5, nil]
         ZADD missing XX 1 a => 0
         EXISTS missing => 0",
    );
}

#[test]
fn a_refused_command_changes_nothing() {
    on_both_forms(
        "ZADD z 7 a nan b => ERR value is not a valid float
         ZADD z NX XX 7 a => ERR XX and NX ...
         ZADD z GT LT 7 a => ERR GT, LT, and/or NX ...
         ZADD z 7 a 8 => ERR syntax error
         ZINCRBY z inf d => inf
         ZINCRBY z -inf d => ERR resulting score is not a number (NaN)
         ZRANGE z 0 -1 WITHSCORES => [a, 1, b, 2, c, 3, d, inf]
         SET text x => OK
         ZADD text 1 a => WRONGTYPE ...",
    );
}

#[test]
fn ranks_follow_scores_and_then_members() {
    on_both_forms(
        "ZINCRBY z 2 a => 3
         ZRANK z a => 1
         ZREVRANK z c WITHSCORE => [1, 3]
         ZRANK z nobody => nil
         ZCOUNT z (2 3 => 2
         ZCARD z => 4",
    );
}

#[test]
fn ranges_are_read_by_rank_score_or_name() {
    on_both_forms(
        "ZRANGE z 1 -2 => [b, c]
         ZREVRANGE z 0 1 WITHSCORES => [d, 4, c, 3]
         ZREVRANGE z -2 100 => [b, a]
         ZRANGEBYSCORE z (1 +inf LIMIT 1 5 => [c, d]
         ZRANGE z (4 -inf BYSCORE REV LIMIT 1 1 => [b]
         ZRANGEBYSCORE z 3 2 => []
         ZRANGEBYLEX z (a [c => [b, c]
         ZREVRANGEBYLEX z + - LIMIT 0 1 => [d]
         ZLEXCOUNT z - (c => 2
         ZRANGEBYLEX z a c => ERR min or max not valid string range item
         ZRANGESTORE z z 2 3 BYSCORE => 2
         ZRANGE z 0 -1 => [b, c]
         ZRANGESTORE z z 5 6 => 0
         EXISTS z => 0",
    );
}

#[test]
fn removing_the_last_member_removes_the_key() {
    on_both_forms(
        "ZREMRANGEBYSCORE z (1 2 => 1
         ZREMRANGEBYRANK z -1 -1 => 1
         ZREMRANGEBYLEX z [c + => 1
         ZREM z a b => 1
         EXISTS z => 0",
    );
}

#[test]
fn pops_take_from_either_end() {
    on_both_forms(
        "ZPOPMIN z => [a, 1]
         ZPOPMAX z 0 => []
         ZMPOP 2 missing z MAX COUNT 2 => [z, [[d, 4], [c, 3]]]
         BZPOPMAX missing z 0 => [z, b, 2]
         ZPOPMIN z 5 => []
         ZMPOP 1 z MIN => nil
         BZPOPMIN z 0.01 => nil",
    );
}

#[test]
fn resp3_pairs_members_with_their_scores() {
    let server = Server::start();
    server.client().resp3().script(
        "ZADD z 1.5 a 2 b 3 c => 3
         ZRANGE z 0 1 WITHSCORES => [[a, 1.5], [b, 2]]
         ZPOPMIN z => [a, 1.5]
         ZPOPMIN z 1 => [[b, 2]]
         ZRANDMEMBER z -2 WITHSCORES => [[c, 3], [c, 3]]",
    );
}

#[test]
fn waiters_are_served_in_the_order_they_came() {
    let server = Server::start();
    let [mut first, mut second, mut producer] = [(); 3].map(|()| server.client());
    first.send("BZPOPMIN other jobs 0");
    producer.await_info("blocked_clients", 1);
    second.send("BZMPOP 0 1 jobs MAX COUNT 2");
    producer.await_info("blocked_clients", 2);

    producer.check("ZADD jobs 1 a 2 b 3 c 4 d", "4");
    first.expect("[jobs, a, 1]");
    second.expect("[jobs, [[d, 4], [c, 3]]]");
    producer.check("ZRANGE jobs 0 -1", "[b]");
}

#[test]
fn sorted_and_plain_sets_combine() {
    on_both_forms(
        "SADD s c d e => 3
         ZUNION 3 z s missing WEIGHTS 2 10 1 WITHSCORES => [a, 2, b, 4, e, 10, c, 16, d, 18]
         ZINTER 2 z s AGGREGATE MIN WITHSCORES => [c, 1, d, 1]
         ZUNION 2 z s AGGREGATE COUNT WITHSCORES => [a, 1, b, 1, e, 1, c, 2, d, 2]
         ZDIFF 2 z s WITHSCORES => [a, 1, b, 2]
         ZINTERCARD 2 z s LIMIT 1 => 1
         ZINTERSTORE z 2 z s => 2
         ZRANGE z 0 -1 WITHSCORES => [c, 4, d, 5]
         ZDIFFSTORE s 2 z s => 0
         EXISTS s => 0",
    );
}

#[test]
fn samples_and_scans_cover_a_large_set() {
    let server = Server::start();
    let mut client = server.client();
    let mut members: Vec<_> = (0..500).map(|number| format!("m{number}")).collect();
    client.check(format!("ZADD z 0 {}", members.join(" 0 ")), "500");
    members.sort();

    assert_eq!(client.sorted("ZRANDMEMBER z 501"), members);
    let mut sample = client.sorted("ZRANDMEMBER z 300");
    sample.dedup();
    assert_eq!(sample.len(), 300);

    client.check("ZSCAN z 0 COUNT 1000 MATCH m499", "[0, [m499, 0]]");
    client.check("ZSCAN z 0 COUNT 1000 MATCH m499 NOSCORES", "[0, [m499]]");
    assert!(!client.show("ZSCAN z 0").starts_with("[0,"));
}
