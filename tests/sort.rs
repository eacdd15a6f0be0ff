//! `SORT`, through a socket.

use minium_testkit::Server;

fn run(transcript: &str) {
    Server::start().client().script(transcript);
}

#[test]
fn elements_are_sorted_as_numbers_or_as_text() {
    run("RPUSH l 10 9 -1.5 100 => 4
         SORT l => [-1.5, 9, 10, 100]
         SORT l DESC LIMIT 1 2 => [10, 9]
         SORT_RO l ALPHA => [-1.5, 10, 100, 9]
         SADD s 2 x => 2
         SORT s => ERR One or more scores can't be converted into double
         SORT missing => []");
}

#[test]
fn patterns_lead_to_strings_and_to_fields() {
    run("SADD ids a b c => 3
         MSET weight:a 2 weight:b 1 => OK
         HSET user:a name Ann => 1
         HSET user:b name Bob => 1
         SORT ids BY weight:* => [c, b, a]
         SORT ids BY weight:* DESC GET # GET user:*->name => [a, Ann, b, Bob, c, nil]
         SORT ids BY user:*->name ALPHA => [c, a, b]
         SORT ids ALPHA LIMIT 0 1 GET user:* GET constant => [nil, nil]");
}

#[test]
fn a_constant_pattern_keeps_the_order_of_the_source() {
    run("RPUSH l b c a => 3
         SORT l BY nosort => [b, c, a]
         ZADD z 1 b 2 c 3 a => 3
         SORT z BY nosort DESC LIMIT 0 2 => [a, c]");
}

#[test]
fn the_result_is_stored_as_a_list() {
    run("SADD s 3 1 2 => 3
         SET name:2 two => OK
         SORT s GET name:* STORE s => 3
         LRANGE s 0 -1 => [\"\", two, \"\"]
         SORT_RO s STORE s => ERR syntax error
         SORT missing STORE s => 0
         EXISTS s => 0");
}
