"""Celery, with Minium as both its broker and its result store."""

import os
from collections.abc import Iterator

import pytest
from celery import Celery, Task, chord
from celery.contrib.testing.worker import start_worker

PATIENCE_SECONDS = 60
URL = f"redis://127.0.0.1:{os.environ['REDIS_PORT']}"

app = Celery(broker=f"{URL}/0", backend=f"{URL}/1")


@app.task
def add(x: int, y: int) -> int:
    return x + y


@app.task
def total(numbers: list[int]) -> int:
    return sum(numbers)


@app.task(bind=True, max_retries=2)
def succeed_after(task: "Task[[int], int]", retries: int) -> int:
    if task.request.retries < retries:
        raise task.retry(exc=ValueError("not yet"), countdown=0.1)
    return task.request.retries


@pytest.fixture(scope="module", autouse=True)
def worker() -> Iterator[None]:
    with start_worker(app, perform_ping_check=False, shutdown_timeout=PATIENCE_SECONDS):
        yield


def test_a_task_returns_its_result() -> None:
    assert add.delay(2, 3).get(timeout=PATIENCE_SECONDS) == 5


def test_a_task_is_retried_until_it_succeeds_or_runs_out_of_retries() -> None:
    assert succeed_after.delay(2).get(timeout=PATIENCE_SECONDS) == 2
    with pytest.raises(ValueError, match="not yet"):
        succeed_after.delay(3).get(timeout=PATIENCE_SECONDS)


def test_a_chord_gathers_the_results_of_its_group() -> None:
    doubles = [add.s(number, number) for number in range(10)]
    assert chord(doubles, total.s()).delay().get(timeout=PATIENCE_SECONDS) == 90
