"""Many seeded runs of the rewind state machine."""

from collections import Counter

from tests.support import rewind_machine


def run(first_seed, runs):
    """The runs that went wrong, each with its history, and how much was tried."""
    found, counts = [], Counter()
    for seed in range(first_seed, first_seed + runs):
        counts["runs"] += 1
        try:
            rewind_machine.run(seed, counts)
        except AssertionError as error:
            found.append(str(error))
    return found, dict(sorted(counts.items()))
