"""How often automatic recall is right, with the real model, on two small model-labelled sets.

    python -m tests.bench.recall_quality [MODEL]

Precision is the share of the conversations brought back that were relevant; recall is the share of
the prompts with a relevant conversation that got it.
"""

import sys
import tempfile
from contextlib import closing
from pathlib import Path

import trio

from reprise.actors.recall import embedders, retriever, thresholds
from reprise.actors.settings.schema import DEFAULT_RECALL_MODEL, SessionRecall
from tests.support import recall_set
from tests.support.recall_harness import RecallHarness, hub_variables, judge


async def main(home, model):
    retriever._GIVE_WAY_S = 0
    embedder = await embedders.load(SessionRecall(model=model), home, hub_variables())
    estimated = thresholds.estimated(await embedder.embed(thresholds.PROBES))
    print(f"{model}: its floor is {thresholds.known(model)}; from probes alone, {estimated:.2f}")
    with closing(RecallHarness(home, by_words=False, model=model)) as rig:
        for floor in (0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6):
            verdict = await judge(rig, recall_set.CALIBRATION, recall_set.CALIBRATION_NEW, floor)
            print(f"calibration at {floor:.2f}: {verdict}")
    for name, by_meaning in (("with the model", True), ("by words alone", False)):
        with closing(RecallHarness(home, by_meaning=by_meaning, model=model)) as rig:
            verdict = await judge(rig, recall_set.HELD_OUT, recall_set.HELD_OUT_NEW)
            print(f"held out, {name}: {verdict}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        trio.run(main, Path(scratch), sys.argv[1] if sys.argv[1:] else DEFAULT_RECALL_MODEL)
