//! Runs the programs in `examples/`. A plain `cargo test` builds them; before
//! `cargo test --test examples` alone, run `cargo build --examples`.

use std::process::Command;

use minium_testkit::{Server, build_folder};

/// The lines that an example prints.
fn run(example: &str) -> Vec<String> {
    let server = Server::start();
    let mut command = Command::new(build_folder().join("examples").join(example));
    let output = command.env("REDIS_URL", server.url()).output();
    let output = output.expect("the example is built");
    assert!(output.status.success(), "{output:?}");
    let text = String::from_utf8(output.stdout).unwrap();
    text.lines().map(String::from).collect()
}

#[test]
fn the_stock_counter_never_oversells() {
    assert_eq!(run("stock_counter"), ["50 buyers, 20 sold, 0 left"]);
}

#[test]
fn a_verification_code_expires_and_works_once() {
    let mut lines = run("verification_code");
    let seconds = lines.remove(2).replace("seconds left: ", "").parse();
    assert!(matches!(seconds, Ok(1..=30)), "{seconds:?}");
    let expected = [
        "issued: true",
        "issued again: false",
        "accepted: true",
        "accepted again: false",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn a_profile_keeps_chinese_text() {
    assert_eq!(run("user_profile"), ["age: 30", "city: 上海", "name: 张三"]);
}

#[test]
fn only_the_latest_hundred_goods_are_kept() {
    let expected = [
        "kept: 100",
        "newest: good-250 good-249 good-248",
        "oldest: good-151",
    ];
    assert_eq!(run("latest_goods"), expected);
}

#[test]
fn a_returning_visitor_moves_to_the_front() {
    let expected = ["20 visitors, latest: user-28 user-30 user-29 user-27"];
    assert_eq!(run("recent_visitors"), expected);
}

#[test]
fn shared_interests_are_an_intersection() {
    let expected = [
        r#"shared: {"chess", "jazz"}"#,
        r#"only Ada: {"hiking", "poetry"}"#,
    ];
    assert_eq!(run("shared_interests"), expected);
}

#[test]
fn a_user_votes_once_a_day() {
    let expected = [
        "monday, ada: counted",
        "monday, lin: counted",
        "monday, ada: refused",
        "tuesday, ada: counted",
        "votes on monday: 2",
    ];
    assert_eq!(run("daily_vote"), expected);
}

#[test]
fn the_fifty_best_sellers_come_in_order() {
    let lines = run("best_sellers");
    assert_eq!(lines[..2], ["1. good-7 sold 507", "2. good-200 sold 200"]);
    assert_eq!(lines[49..], ["50. good-152 sold 152"]);
}

#[test]
fn consumers_share_a_queue() {
    assert_eq!(run("work_queue"), ["3 consumers did 100 jobs, 0 left"]);
}

#[test]
fn a_pattern_follows_only_its_channels() {
    let expected = ["news.sport: a late equaliser", "news.weather: rain by noon"];
    assert_eq!(run("news_feed"), expected);
}

#[test]
fn the_forum_closes_votes_and_orders_its_front_page() {
    let expected = [
        "first vote: true",
        "second vote: false",
        "late vote: false",
        "by time: Hello, Why B-trees, Old news",
        "by votes: Why B-trees, Hello, Old news",
    ];
    assert_eq!(run("forum"), expected);
}
