"""Keeps a thread waiting in each kind of frame, for the fuzzer."""

import asyncio
import threading
import time

arrived = threading.Semaphore(0)


def wait():
    arrived.release()
    time.sleep(10**6)


def generated():
    yield wait()


def größe(depth):
    return größe(depth - 1) if depth else wait()


async def task():
    return [wait() for _ in "x"]


class 類:
    def __init__(self):
        sorted("ab", key=lambda _: wait())


poses = [
    lambda: list(generated()),
    lambda: größe(40),
    lambda: asyncio.run(task()),
    類,
    lambda: exec("\n" * 300 + "wait()"),
]
for pose in poses:
    threading.Thread(target=pose).start()
    arrived.acquire()
print("ready", flush=True)
wait()
