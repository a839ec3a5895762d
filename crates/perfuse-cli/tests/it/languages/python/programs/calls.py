"""Reaches native code in each way that is named as an argument, for the seconds that the first argument gives."""

import asyncio
import ctypes
import multiprocessing
import sys
import threading
from time import thread_time

native = ctypes.CDLL("./libnative.so")
Callback = ctypes.CFUNCTYPE(None)
SECONDS = float(sys.argv[1])
LONG = 100_000


def turns():
    until = thread_time() + SECONDS
    while thread_time() < until:
        yield


def left(length=LONG):
    native.native_left(length)


def right(length=LONG):
    native.native_right(length)


def alternate():
    for _ in turns():
        for _ in range(100):
            left(2000)
            right(2000)


def called_back():
    for _ in turns():
        left()


def callback():
    native.native_between(Callback(called_back))


def truncated():
    native.native_deep(Callback(called_back))


def inner_generator():
    for _ in turns():
        yield left()


def outer_generator():
    yield from inner_generator()


def generators():
    list(outer_generator())


async def inner_coroutine():
    await asyncio.sleep(0)
    right(5 * LONG)


async def outer_coroutine():
    for _ in turns():
        await inner_coroutine()


def coroutines():
    asyncio.run(outer_coroutine())


class Made:
    def __init__(self):
        left()


def constructor():
    for _ in turns():
        Made()


def left_worker():
    for _ in turns():
        left()


def right_worker():
    for _ in turns():
        right()


def run_both(first, second):
    workers = [first(target=left_worker), second(target=right_worker)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def threads():
    run_both(threading.Thread, threading.Thread)


def processes():
    run_both(multiprocessing.get_context("fork").Process, multiprocessing.get_context("spawn").Process)


def subinterpreter():
    interpreters = __import__("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
    source = f"""
from time import thread_time
def guest(until):
    while thread_time() < until:
        sum(range(5000))
guest(thread_time() + {SECONDS})
"""
    interpreter = interpreters.create()
    interpreters.run_string(interpreter, source)
    interpreters.destroy(interpreter)


if __name__ == "__main__":
    for way in sys.argv[2:]:
        globals()[way]()
