//! Strings and counters.

use minium_testkit::Server;

fn check(transcript: &str) {
    Server::start().client().script(transcript);
}

#[test]
fn set_obeys_its_conditions() {
    check(
        "SET k 1 XX => nil
         SET k 1 NX GET => nil
         SET k 2 NX GET => 1
         SET k 3 IFEQ 2 => nil
         SET k 3 IFEQ 1 EX 100 => OK
         SET k 4 KEEPTTL GET => 3
         TTL k => 100
         SET k 5 => OK
         TTL k => -1
         SET k 6 NX XX => ERR syntax error
         SET k 6 EX 0 => ERR invalid expire time in 'set' command
         SET k 6 PXAT 1 => OK
         EXISTS k => 0",
    );
}

#[test]
fn several_keys_are_set_together_or_not_at_all() {
    check(
        "MSET a 1 b 2 => OK
         MSETNX b 3 c 4 => 0
         MSETEX 2 b 3 c 4 XX EX 100 => 0
         MGET a b c => [1, 2, nil]
         MSETEX 2 b 3 c 4 EX 100 => 1
         TTL c => 100
         MSET a 1 b => ERR wrong number of arguments for 'mset' command",
    );
}

#[test]
fn a_counter_that_would_overflow_stays_as_it_was() {
    check(
        r#"SET n 9223372036854775807
           INCR n => ERR increment or decrement would overflow
           DECRBY n -9223372036854775808 => ERR decrement would overflow
           GET n => 9223372036854775807
           SET empty ""
           INCR empty => ERR value is not an integer or out of range
           SET padded 007
           INCR padded => ERR value is not an integer or out of range
           GET padded => 007"#,
    );
}

#[test]
fn decimal_counters_have_extended_precision() {
    check(
        "INCRBYFLOAT f 0.1 => 0.1
         INCRBYFLOAT f 0.2 => 0.3
         INCRBYFLOAT f -0.3 => 0
         INCRBYFLOAT g 1e30 => 1000000000000000000024696061952
         INCRBYFLOAT h inf => ERR increment would produce NaN or Infinity
         INCRBYFLOAT h 1e => ERR value is not a valid float
         EXISTS h => 0",
    );
}

#[test]
fn a_bounded_counter_refuses_or_saturates() {
    check(
        "INCREX n BYINT 2 UBOUND 3 EX 100 ENX => [2, 2]
         INCREX n BYINT 2 UBOUND 3 => [2, 0]
         INCREX n BYINT 2 UBOUND 3 SATURATE EX 500 ENX => [3, 1]
         TTL n => 100
         INCREX n BYFLOAT 1.5 UBOUND 4.25 SATURATE PERSIST => [4.25, 1.25]
         TTL n => -1
         INCREX other UBOUND 0 => [0, 0]
         EXISTS other => 0",
    );
}

#[test]
fn parts_of_a_string_are_read_and_written_in_every_encoding() {
    check(
        r"SET k 12
          APPEND k 34 => 4
          INCR k => 1235
          SETRANGE k 6 x => 7
          GETRANGE k 3 -1 => 5\x00\x00x
          SETRANGE k 100000 end => 100003
          GETRANGE k -3 -1 => end
          GETRANGE k 0 3 => 1235
          SETRANGE k 536870912 x => ERR string exceeds maximum allowed size (proto-max-bulk-len)
          STRLEN k => 100003",
    );
}

#[test]
fn a_lock_is_released_only_by_its_holder() {
    check(
        "SET lock mine
         DELEX lock IFEQ yours => 0
         DELIFEQ lock yours => 0
         DELEX lock IFDNE 0000000000000000 => 1
         GETDEL lock => nil",
    );
}

#[test]
fn the_common_subsequence_is_found_with_its_positions() {
    check(
        "MSET a ohmytext b mynewtext
         LCS a b => mytext
         LCS a b LEN => 6
         LCS a b IDX MINMATCHLEN 4 WITHMATCHLEN => [matches, [[[4, 7], [5, 8], 4]], len, 6]",
    );
}
