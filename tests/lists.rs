//! Lists, as a client sees them.

use minium_testkit::Server;

#[test]
fn elements_are_pushed_and_popped_at_both_ends() {
    Server::start().client().script(
        "
        LPUSHX k a       => 0
        RPUSH k c d      => 2
        LPUSH k b a      => 4
        RPUSHX k e       => 5
        LRANGE k 0 -1    => [a, b, c, d, e]
        LPOP k           => a
        RPOP k 2         => [e, d]
        LPOP k 0         => []
        LPOP k -1        => ERR value is out of range, must be positive
        LPOP k 1 1       => ERR wrong number of arguments for 'lpop' command
        LPOP k 10        => [b, c]
        EXISTS k         => 0
        LPOP k           => nil
        ",
    );
}

#[test]
fn negative_indexes_count_from_the_tail() {
    Server::start().client().script(
        "
        RPUSH k a b c d
        LINDEX k -1      => d
        LINDEX k -5      => nil
        LINDEX k 4       => nil
        LRANGE k -3 -2   => [b, c]
        LRANGE k -100 0  => [a]
        LRANGE k 2 1     => []
        LSET k -2 longer => OK
        LSET k 4 x       => ERR index out of range
        LSET none 0 x    => ERR no such key
        LTRIM k 1 -2     => OK
        LRANGE k 0 -1    => [b, longer]
        LTRIM k 5 9      => OK
        EXISTS k         => 0
        ",
    );
}

#[test]
fn elements_are_found_inserted_and_removed_by_value() {
    Server::start().client().script(
        "
        RPUSH k a b a c a
        LPOS k a                   => 0
        LPOS k a RANK -2           => 2
        LPOS k a RANK 2 COUNT 0    => [2, 4]
        LPOS k c MAXLEN 3          => nil
        LPOS k a RANK 0            => ERR RANK can't be zero...
        LINSERT k AFTER a x        => 6
        LINSERT k BEFORE z x       => -1
        LINSERT none BEFORE a x    => 0
        LREM k -2 a                => 2
        LRANGE k 0 -1              => [a, x, b, c]
        LREM k 0 z                 => 0
        ",
    );
}

#[test]
fn a_move_to_a_key_of_another_type_loses_nothing() {
    Server::start().client().script(
        "
        RPUSH k a b
        SET text x
        LMOVE k text LEFT LEFT     => WRONGTYPE ...
        LMOVE none text LEFT LEFT  => nil
        LMOVE k other LEFT RIGHT   => a
        RPOPLPUSH k other          => b
        LRANGE other 0 -1          => [b, a]
        EXISTS k                   => 0
        ",
    );
}

#[test]
fn rotating_a_list_of_one_keeps_its_deadline() {
    Server::start().client().script(
        "
        RPUSH k a
        EXPIREAT k 4102444800
        RPOPLPUSH k k    => a
        EXPIRETIME k     => 4102444800
        ",
    );
}

#[test]
fn lmpop_takes_from_the_first_list_that_exists() {
    Server::start().client().script(
        "
        RPUSH b 1 2 3
        RPUSH c 4
        LMPOP 3 a b c RIGHT COUNT 2 => [b, [3, 2]]
        LMPOP 2 c b LEFT            => [c, [4]]
        LMPOP 1 a LEFT              => nil
        LMPOP 0 a LEFT              => ERR numkeys should be greater than 0
        LMPOP 2 a LEFT              => ERR syntax error
        LMPOP 1 b LEFT COUNT 0      => ERR count should be greater than 0
        ",
    );
}

#[test]
fn a_capped_list_keeps_the_latest_elements() {
    let server = Server::start();
    let mut client = server.client();
    let element = |number: usize| format!("element-number-{number}");
    client.pipeline(
        (0..1000).flat_map(|n| [format!("LPUSH k {}", element(n)), "LTRIM k 0 99".into()]),
    );
    let latest: Vec<_> = (900..1000).rev().map(element).collect();
    client.check("LRANGE k 0 -1", format!("[{}]", latest.join(", ")));
}

#[test]
fn a_copy_of_a_long_list_is_independent_of_it() {
    let server = Server::start();
    let mut client = server.client();
    client.pipeline((0..5000).map(|number| format!("RPUSH k {number}")));
    client.script(
        "
        COPY k copy              => 1
        LSET k 2500 9999
        LINSERT k BEFORE 1000 x  => 5001
        RPUSH copy end           => 5001
        LINDEX k 2501            => 9999
        LINDEX k -1              => 4999
        LINDEX copy 2500         => 2500
        LINDEX copy 1000         => 1000
        ",
    );
}
