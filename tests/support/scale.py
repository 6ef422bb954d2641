"""Benchmarks at another size, to find what grows faster than the work."""

import os

VARIABLE = "BENCH_SCALE"


def scaled(size):
    return max(1, round(size * float(os.environ.get(VARIABLE, 1))))
