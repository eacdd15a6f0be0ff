//! Deadlines on hash fields and on the members of sets and sorted sets.

use minium_testkit::{Server, eventually};

/// Each type's prefix and keyword, how to make `k` hold `a`, `b` and `c`, and how to count them.
const FAMILIES: [(&str, &str, &str, &str); 3] = [
    ("H", "FIELDS", "HSET k a 1 b 2 c 3", "HLEN k"),
    ("S", "MEMBERS", "SADD k a b c", "SCARD k"),
    ("Z", "MEMBERS", "ZADD k 1 a 2 b 3 c", "ZCARD k"),
];

#[test]
fn each_type_sets_reads_and_clears_deadlines_alike() {
    let server = Server::start();
    for (t, list, fill, count) in FAMILIES {
        server.client().script(format!(
            "
            {t}EXPIRE k 100 {list} 1 a                    => [-2]
            {fill}
            {t}EXPIREAT k 4102444800 {list} 2 a z         => [1, -2]
            {t}PEXPIREAT k 4102444800001 GT {list} 2 a b  => [1, 0]
            {t}EXPIRE k 100000 NX {list} 2 a b            => [0, 1]
            {t}PEXPIRETIME k {list} 3 a c z               => [4102444800001, -1, -2]
            {t}EXPIRETIME k {list} 1 a                    => [4102444801]
            {t}PERSIST k {list} 3 b c z                   => [1, -1, -2]
            {t}TTL k {list} 1 b                           => [-1]
            {t}EXPIRE k 1 {list} 2 a                      => ERR wrong number of arguments
            {t}EXPIRE k -1 {list} 1 a                     => ERR invalid expire time, must be >= 0
            {t}PEXPIRE k 0 XX {list} 2 a b                => [2, 0]
            {count}                                       => 2
            {t}EXPIREAT k 1 {list} 2 b c                  => [2, 2]
            EXISTS k                                      => 0
            "
        ));
    }
}

#[test]
fn members_expire_untouched_and_the_last_takes_the_key_along() {
    let server = Server::with(&["--notify-keyspace-events", "Kghsz"]);
    for (t, list, fill, count) in FAMILIES {
        let (mut client, mut listener) = (server.client(), server.client());
        client.script(fill);
        listener.call("SUBSCRIBE __keyspace@0__:k");
        for (members, events) in [("1 a", &[][..]), ("2 b c", &["del"])] {
            client.script(format!("{t}PEXPIRE k 1 {list} {members}"));
            listener.expect(format!("[..., {}expire]", t.to_lowercase()));
            listener.expect(format!("[..., {}expired]", t.to_lowercase()));
            events
                .iter()
                .for_each(|event| listener.expect(format!("[..., {event}]")));
            client.check(count, if events.is_empty() { "2" } else { "0" });
        }
    }
    assert_eq!(server.client().info_int("expired_subkeys"), 9);
}

#[test]
fn an_expired_member_is_gone_from_ranks_and_from_set_algebra() {
    let server = Server::start();
    let mut client = server.client();
    client.script(
        "
        SADD s a b
        ZADD z 1 a 2 b
        SPEXPIRE s 1 MEMBERS 1 a
        ZPEXPIRE z 1 MEMBERS 1 a
        ",
    );
    eventually(|| client.int("ZRANK z b") == 0);
    client.script("SUNION s missing => [b] \n ZUNION 2 s z => [b] \n SADD s a => 1");
}

#[test]
fn deadlines_travel_with_their_key() {
    let server = Server::start();
    let mut client = server.client();
    client.script(
        "
        HSET h a 1 b 2
        MULTI
        HPEXPIRE h 1 FIELDS 1 a
        RENAME h renamed
        COPY renamed copy DB 1
        EXEC => [[1], OK, 1]
        ",
    );
    client.await_info("expired_subkeys", 2);
}

#[test]
fn overwriting_a_field_clears_its_deadline_and_counting_keeps_it() {
    Server::start().client().script(
        "
        HSETEX h EXAT 4102444800 FIELDS 4 a 1 b 1 c 1 d 1 => 1
        HSET h a 2
        HINCRBY h b 1
        HINCRBYFLOAT h c 1.5
        HSETEX h FXX KEEPTTL FIELDS 1 d 2    => 1
        HSETEX h FNX FIELDS 2 d 3 e 3        => 0
        HSETEX h NX FIELDS 1 e 3             => 0
        HEXPIRETIME h FIELDS 5 a b c d e     => [-1, 4102444800, 4102444800, 4102444800, -2]
        HGETEX h PERSIST FIELDS 2 b e        => [2, nil]
        HGETEX h PXAT 1 FIELDS 2 c c         => [2.5, nil]
        HTTL h FIELDS 2 b c                  => [-1, -2]
        ",
    );
}

#[test]
fn saddex_with_keepttl_allows_one_vote_a_day() {
    let server = Server::start();
    let mut client = server.client();
    client.script(
        "
        SADDEX voters KEEPTTL 86400 ann bob => 2
        SEXPIREAT voters 4102444800 MEMBERS 2 ann bob
        SADDEX voters KEEPTTL 86400 ann     => 0
        SADD voters ann                     => 0
        SMOVE voters moved ann              => 1
        SEXPIRETIME moved MEMBERS 1 ann     => [4102444800]
        SADDEX voters 86400 bob             => 0
        STTL voters MEMBERS 1 bob           => [86...]
        SADDEX voters 0 eve                 => ERR invalid expire time in 'saddex' command
        SADDEX voters KEEPTTL 10            => ERR wrong number of arguments for 'saddex' command
        ",
    );
}

#[test]
fn the_expiry_of_a_member_breaks_a_watch() {
    let server = Server::start();
    let mut client = server.client();
    client.script("SADD k a b");
    // Only a watch that began before the deadline can be broken.
    eventually(|| {
        let replies = client.pipeline([
            "UNWATCH",
            "SADD k a",
            "SPEXPIRE k 50 MEMBERS 1 a",
            "WATCH k",
            "SCARD k",
        ]);
        minium_testkit::show(&replies[4]) == "2"
    });
    eventually(|| server.client().int("SCARD k") == 1);
    client.script("MULTI \n SCARD k \n EXEC => nil");
}
