"""Spends 60, 30 and 10% of some seconds in three functions. With a second argument, it first waits for input."""

import sys
from time import thread_time


def sixty(until):
    while thread_time() < until:
        for _ in range(10000): _ * _  # (sixty)


class Größe:
    def thirty(self, until):
        while thread_time() < until:
            for _ in range(10000): _ * _  # (thirty)


def 十(until):
    while thread_time() < until:
        for _ in range(10000): _ * _  # (ten)


def rounds(seconds):
    start = thread_time()
    for turn in range(4):
        sixty(start + seconds * (turn + 0.6) / 4)
        Größe().thirty(start + seconds * (turn + 0.9) / 4)
        十(start + seconds * (turn + 1) / 4)


def warm_up(until):
    while thread_time() < until:
        sum(range(10000))


def wait():
    print("ready", flush=True)
    sys.stdin.read(1)


if __name__ == "__main__":
    if sys.argv[2:]:
        wait()
    warm_up(thread_time() + 0.1)
    rounds(float(sys.argv[1]))
