"""redis-py, in RESP2 and RESP3."""

import os
from collections.abc import Iterator

import pytest
from redis import Redis, ResponseError, WatchError

PATIENCE_SECONDS = 60


@pytest.fixture(params=[2, 3], ids=["resp2", "resp3"])
def db(request: pytest.FixtureRequest) -> Iterator[Redis]:
    port = int(os.environ["REDIS_PORT"])
    with Redis("127.0.0.1", port, protocol=request.param, decode_responses=True) as client:
        client.flushall()
        yield client


def test_each_data_type_comes_back_as_python_expects(db: Redis) -> None:
    db.hset("user", mapping={"name": "张三", "age": 30})
    db.rpush("list", "a", "b")
    db.sadd("set", 1, 2)
    db.zadd("scores", {"ada": 1.5, "lin": float("inf")})

    assert db.hgetall("user") == {"name": "张三", "age": "30"}
    assert db.lrange("list", 0, -1) == ["a", "b"]
    assert db.smembers("set") == {"1", "2"}
    assert db.zmscore("scores", ["ada", "lin", "sam"]) == [1.5, float("inf"), None]
    assert db.incrbyfloat("sum", 0.1) == 0.1
    assert db.incrbyfloat("sum", 0.2) == 0.3
    assert sorted(db.scan_iter(match="s*", count=1)) == ["scores", "set", "sum"]
    with pytest.raises(ResponseError, match="WRONGTYPE"):
        db.incr("user")


def test_a_transaction_runs_unless_its_watched_key_changes(db: Redis) -> None:
    with db.pipeline() as transaction:
        transaction.incr("balance", 2)
        assert transaction.execute() == [2]

        transaction.watch("balance")  # type: ignore[no-untyped-call]
        db.incr("balance")
        transaction.multi()
        transaction.set("balance", 0)
        with pytest.raises(WatchError):
            transaction.execute()
    assert db.get("balance") == "3"


def test_a_lock_has_one_holder(db: Redis) -> None:
    with db.lock("printer", timeout=PATIENCE_SECONDS) as lock:
        assert not db.lock("printer").acquire(blocking=False)
        assert lock.extend(10)
    assert db.lock("printer").acquire(blocking=False)


def test_a_script_is_loaded_again_when_the_server_has_forgotten_it(db: Redis) -> None:
    double = db.register_script("return redis.call('INCRBY', KEYS[1], ARGV[1] * 2)")
    assert double(keys=["n"], args=[2]) == 4
    db.script_flush()
    assert double(keys=["n"], args=[3]) == 10


def test_a_consumer_group_tracks_what_is_not_acknowledged(db: Redis) -> None:
    db.xgroup_create("orders", "packers", mkstream=True)
    first, second = (db.xadd("orders", {"item": item}) for item in ("kettle", "lamp"))
    db.xreadgroup("packers", "ada", {"orders": ">"})
    assert db.xack("orders", "packers", first) == 1
    pending = db.xpending_range("orders", "packers", "-", "+", 10)
    assert [(entry["message_id"], entry["consumer"]) for entry in pending] == [(second, "ada")]


def test_a_subscriber_gets_what_is_published(db: Redis) -> None:
    with db.pubsub() as feed:
        feed.psubscribe("news.*")
        assert feed.get_message(timeout=PATIENCE_SECONDS)["type"] == "psubscribe"
        assert db.publish("news.uk", "rain") == 1
        message = feed.get_message(timeout=PATIENCE_SECONDS)
        assert (message["channel"], message["data"]) == ("news.uk", "rain")
