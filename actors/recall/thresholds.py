"""The least similarity that counts as a match. Each model has its own scale: the cosine of two
unrelated texts is near 0 for some, and above 0.7 for others."""

import statistics
from collections.abc import Sequence
from itertools import combinations

from reprise.actors.recall.vectors import Vector, dot

# By the last part of the model's name. `python -m tests.bench.recall_quality` gives the first.
# The value for nomic-embed-text has not been measured with it.
_KNOWN = {"all-minilm-l6-v2": 0.40, "all-minilm": 0.40, "nomic-embed-text": 0.60}
_DEVIATIONS = 4.0

# Requests of the kind that an agent gets, no two of them about the same thing.
PROBES = (
    "Why does the login page redirect in a loop after the cookie expires?",
    "Add an index so that the monthly sales report stops scanning the whole table.",
    "The container image is two gigabytes. Make it smaller.",
    "Write unit tests for the function that parses dates.",
    "The sidebar overlaps the chart on narrow screens.",
    "Explain what this regular expression matches.",
    "Rename the billing module and update its imports.",
    "The worker leaks memory when it decodes large videos.",
    "Translate the error messages into Spanish.",
    "How do I undo my last commit but keep the changes?",
    "Send an email to customers whose trial ends tomorrow.",
    "The compiler warns about an unused variable in the serial driver.",
    "Plot the training loss for each epoch.",
    "Document the command-line flags in the README.",
    "Two threads deadlock when the queue is full.",
    "Upgrade the mobile app to the newest SDK.",
)


def known(model: str) -> float | None:
    return _KNOWN.get(model.lower().rstrip("/").rpartition("/")[2].partition(":")[0])


def estimated(probes: Sequence[Vector]) -> float:
    """Well above what the model gives to unrelated texts, but at most half-way from there to 1."""
    scores = [dot(first, second) for first, second in combinations(probes, 2)]
    mean = statistics.fmean(scores)
    return min(mean + _DEVIATIONS * statistics.pstdev(scores), (1 + mean) / 2)
