"""A worker that loses no job. Run `pip install redis`, then `python3 examples/queues/leases.py`."""

import os
from collections.abc import Callable
from typing import Any

from redis import Redis


def send(address: str) -> None:
    if "@" not in address:
        raise ValueError(f"no such address: {address}")


redis = Redis("127.0.0.1", int(os.environ.get("REDIS_PORT", "6379")), decode_responses=True)
call: Callable[..., Any] = redis.execute_command
redis.lpush("mail", "ada@example.com", "nobody", "lin@example.com")

# If this process dies, its job returns after 30 s. With BLOCK 0 it would wait for more.
terms = ["mail", "RIGHT", 30_000, "BLOCK", 100, "DEAD", "mail:dead", "AFTER", 2]
while jobs := call("QUEUE.TAKE", *terms):
    receipt, address, deliveries = jobs[0]
    try:
        send(address)
        call("QUEUE.ACK", "mail", receipt)
        print(f"sent to {address}")
    except ValueError as error:
        call("QUEUE.NACK", "mail", receipt)
        print(f"attempt {deliveries}: {error}")
