//! Channel, pattern and shard subscriptions.

use std::thread;

use minium_testkit::{Server, eventually, show};

#[test]
fn a_message_reaches_each_matching_subscription_in_any_database() {
    let server = Server::start();
    let (mut subscriber, mut publisher) = (server.client(), server.client());
    subscriber.script(
        "SELECT 3
         SUBSCRIBE news.uk  => [subscribe, news.uk, 1]
         SUBSCRIBE news.uk  => [subscribe, news.uk, 1]
         PSUBSCRIBE news.*  => [psubscribe, news.*, 2]",
    );
    publisher.script(
        "PUBLISH news.uk rain => 2
         PUBLISH sport goal   => 0
         PUBLISH news.fr sun  => 1",
    );
    subscriber.expect("[message, news.uk, rain]");
    subscriber.expect("[pmessage, news.*, news.uk, rain]");
    subscriber.expect("[pmessage, news.*, news.fr, sun]");
}

#[test]
fn shard_channels_are_separate_from_the_others() {
    let server = Server::start();
    let (mut subscriber, mut publisher) = (server.client(), server.client());
    subscriber.script(
        "PSUBSCRIBE x*     => [psubscribe, x*, 1]
         SSUBSCRIBE orders => [ssubscribe, orders, 1]",
    );
    publisher.script(
        "PUBLISH orders a          => 0
         SPUBLISH xylophone b      => 0
         SPUBLISH orders c         => 1
         PUBSUB CHANNELS           => []
         PUBSUB SHARDCHANNELS      => [orders]
         PUBSUB SHARDNUMSUB orders => [orders, 1]",
    );
    subscriber.expect("[smessage, orders, c]");
    subscriber.check("SUNSUBSCRIBE", "[sunsubscribe, orders, 0]");
}

#[test]
fn a_resp2_subscriber_may_only_manage_its_subscriptions() {
    Server::start().client().script(
        r#"UNSUBSCRIBE  => [unsubscribe, nil, 0]
         SUBSCRIBE a    => [subscribe, a, 1]
         GET k          => ERR Can't execute 'get': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context
         PING           => [pong, ""]
         PING hi        => [pong, hi]
         UNSUBSCRIBE b  => [unsubscribe, b, 1]
         PUNSUBSCRIBE   => [punsubscribe, nil, 1]
         UNSUBSCRIBE    => [unsubscribe, a, 0]
         GET k          => nil
         PSUBSCRIBE *   => [psubscribe, *, 1]
         RESET          => RESET
         PUBLISH a hi   => 0"#,
    );
}

#[test]
fn a_resp3_subscriber_runs_commands_and_hears_itself_after_the_reply() {
    let server = Server::start();
    let mut client = server.client().resp3();
    client.script(
        "SUBSCRIBE a  => >[subscribe, a, 1]
         PING         => PONG
         PUBLISH a hi => 1",
    );
    client.expect(">[message, a, hi]");
    client.script(
        "MULTI
         PUBLISH a again
         INCR n
         EXEC => [1, 1]",
    );
    client.expect(">[message, a, again]");
}

#[test]
fn a_blocked_resp3_subscriber_still_gets_messages() {
    let server = Server::start();
    let (mut subscriber, mut publisher) = (server.client().resp3(), server.client());
    subscriber.check("SUBSCRIBE a", ">[subscribe, a, 1]");
    subscriber.send("BLPOP queue 0");
    publisher.await_info("blocked_clients", 1);
    publisher.check("PUBLISH a hi", "1");
    subscriber.expect(">[message, a, hi]");
}

#[test]
fn pubsub_reports_subscriptions_until_their_clients_leave() {
    let server = Server::start();
    let mut observer = server.client();
    let mut subscribers = [server.client(), server.client()];
    for subscriber in &mut subscribers {
        subscriber.script("SUBSCRIBE news\nPSUBSCRIBE n*");
    }
    observer.script(
        "PUBSUB CHANNELS n*      => [news]
         PUBSUB CHANNELS x*      => []
         PUBSUB NUMSUB news none => [news, 2, none, 0]
         PUBSUB NUMPAT           => 1",
    );
    drop(subscribers);
    eventually(|| observer.int("PUBLISH news anyone") == 0);
    observer.script("PUBSUB CHANNELS => []\nPUBSUB NUMPAT => 0");
}

#[test]
fn all_subscribers_see_one_order_and_it_is_the_order_of_the_writes() {
    const PUBLISHERS: usize = 4;
    const MESSAGES: usize = 200;
    let server = Server::with(&["--threads", "4"]);
    let mut subscribers: Vec<_> = (0..4).map(|_| server.client()).collect();
    for subscriber in &mut subscribers {
        subscriber.check("PSUBSCRIBE *", "[psubscribe, *, 1]");
    }

    thread::scope(|scope| {
        for publisher in 0..PUBLISHERS {
            let mut client = server.client();
            scope.spawn(move || {
                for number in 0..MESSAGES {
                    let message = format!("{publisher}-{number}");
                    let publish = format!("PUBLISH channel{publisher} {message}");
                    client.pipeline(["MULTI", &format!("RPUSH log {message}"), &publish, "EXEC"]);
                }
            });
        }
    });

    let log = server.client().call("LRANGE log 0 -1");
    let log = log.as_slice().unwrap();
    assert_eq!(log.len(), PUBLISHERS * MESSAGES);
    for subscriber in &mut subscribers {
        for message in log {
            subscriber.expect(format!("[pmessage, *, ..., {}]", show(message)));
        }
    }
}

#[test]
fn no_message_comes_before_its_subscribe_or_after_its_unsubscribe() {
    let server = Server::with(&["--threads", "4"]);
    let (mut subscriber, mut publisher) = (server.client(), server.client());
    thread::scope(|scope| {
        let flood = scope.spawn(move || {
            for _ in 0..200 {
                publisher.pipeline(["PUBLISH a hi"; 20]);
            }
        });
        while !flood.is_finished() {
            subscriber.check("SUBSCRIBE a", "[subscribe, a, 1]");
            let mut reply = subscriber.show("UNSUBSCRIBE a");
            while reply == "[message, a, hi]" {
                reply = show(&subscriber.read());
            }
            assert_eq!(reply, "[unsubscribe, a, 0]");
            subscriber.check("PING", "PONG");
        }
    });
}
