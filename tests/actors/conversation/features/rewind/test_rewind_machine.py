"""A few runs of the rewind state machine. `tox -e stress -- rewinds` makes a thousand."""

from collections import Counter

import pytest

from tests.support import rewind_machine


@pytest.mark.parametrize(
    "seeds", [range(1, 5), pytest.param(range(5, 31), marks=pytest.mark.thorough)]
)
def test_each_undo_redo_and_revert_is_exact_or_refuses(seeds):
    counts = Counter()
    for seed in seeds:
        rewind_machine.run(seed, counts)
    assert counts["commands"] and counts["undo"] and counts["redo"]
