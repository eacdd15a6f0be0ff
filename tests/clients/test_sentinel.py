"""redis-py through stock Sentinels, on the group that examples/sentinel.sh starts."""

import contextlib
import itertools
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from redis import Redis, RedisError, Sentinel

# A Sentinel that a loaded machine has held up does nothing for 30 seconds.
PATIENCE_SECONDS = 180
PORTS = [int(port) for port in os.environ["PORTS"].split()]


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        with contextlib.suppress(RedisError):
            if condition():
                return
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextlib.contextmanager
def running(command: list[str], folder: Path) -> Iterator[None]:
    with subprocess.Popen(command, env=os.environ | {"DIR": str(folder)}) as process:
        try:
            yield
        finally:
            process.terminate()


@pytest.fixture
def sentinel(tmp_path: Path) -> Iterator[Sentinel]:
    def knows_everyone(port: int) -> bool:
        with Redis("127.0.0.1", port) as client:
            group = client.info("sentinel")["master0"]
            return bool(group["slaves"] == 2 and group["sentinels"] == 3)

    with running(["examples/sentinel.sh"], tmp_path):
        eventually(lambda: all(map(knows_everyone, PORTS[3:])))
        yield Sentinel([("127.0.0.1", port) for port in PORTS[3:]])


def test_work_goes_on_and_no_confirmed_write_is_lost(sentinel: Sentinel, tmp_path: Path) -> None:
    db: Redis = sentinel.master_for("minium")
    numbers = itertools.count()
    confirmed: set[bytes] = set()

    def write(replicas: int) -> int:
        job = b"%d" % next(numbers)
        with db.pipeline(transaction=False) as pipeline:
            pipeline.sadd("jobs", job)
            pipeline.wait(replicas, 1000)
            _, copies = pipeline.execute()
        if copies >= replicas:
            confirmed.add(job)
        return len(confirmed)

    eventually(lambda: write(replicas=2) >= 50)
    old = db.info("server")
    os.kill(old["process_id"], signal.SIGKILL)
    eventually(lambda: write(replicas=1) >= 100)
    assert db.info("server")["tcp_port"] != old["tcp_port"]
    assert confirmed <= set(db.smembers("jobs"))

    with (
        running([os.environ["MINIUM"], old["config_file"]], tmp_path),
        Redis("127.0.0.1", old["tcp_port"]) as returned,
    ):
        eventually(lambda: returned.info("replication").get("master_link_status") == "up")
        eventually(lambda: returned.smembers("jobs") == db.smembers("jobs"))
        assert "replicaof 127.0.0.1" in Path(old["config_file"]).read_text()
