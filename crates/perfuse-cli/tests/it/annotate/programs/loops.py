"""Spends 75 and 25 percent of its time on two lines, for as many milliseconds as its argument says."""

import sys
import time


def loops(turns: list[int]) -> int:
    x = 1
    for i in 3 * turns: x = (x * x + i) % 1009  # three quarters
    for i in 1 * turns: x = (x * x + i) % 1009  # one quarter
    return x


while time.process_time() < int(sys.argv[1]) / 1000:
    loops([7] * 30_000)
