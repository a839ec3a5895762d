"""Compiles, runs and frees two functions in turn, so that each takes the address of the other."""

import ctypes
import gc
from time import thread_time

native = ctypes.CDLL("./libnative.so")


def run(name, side, seconds):
    source = f"def {name}(until):\n while thread_time() < until: native.native_{side}(20000)"
    scope = {"native": native, "thread_time": thread_time}
    exec(compile(source, "made.py", "exec"), scope)  # noqa: S102
    function = scope.pop(name)
    function(thread_time() + seconds)
    return id(function.__code__)


# The long turns let a function settle before it goes.
gc.freeze()
addresses = {"left": set(), "right": set()}
for seconds in [0.07] * 2 + [0.001] * 50:
    for prefix, side in ("l", "left"), ("r", "right"), ("r", "right"):
        addresses[side].add(run(prefix + "_made", side, seconds))
        gc.collect()  # Nothing else frees code in a free-threaded build.
assert addresses["left"] & addresses["right"]
