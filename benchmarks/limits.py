"""Measures the time and peak memory of each extreme constraint in tests/extremes.py.

Each constraint runs in a fresh process, so that the peak is its own.
"""

import multiprocessing
import resource
import sys
import time
from pathlib import Path

from cases import new_vocabulary

import structgen

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from extremes import PAST_A_LIMIT, WITHIN_LIMITS

EXTREMES = PAST_A_LIMIT | WITHIN_LIMITS


def measure(name):
    """Compiles one constraint and fills its first mask. Returns its line of the report."""
    vocabulary = new_vocabulary()
    start, outcome = time.perf_counter(), "works"
    try:
        structgen.compile(EXTREMES[name][0](), vocabulary).matcher().fill_mask(vocabulary.new_mask())
    except structgen.StructgenError as error:
        outcome = type(error).__name__
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return f"{name:32}{outcome:18}{time.perf_counter() - start:6.2f} s {megabytes:6} MB"


if __name__ == "__main__":
    with multiprocessing.Pool(1, maxtasksperchild=1) as pool:
        for line in pool.imap(measure, EXTREMES):
            print(line)
