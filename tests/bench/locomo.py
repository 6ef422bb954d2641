"""How often search, `session_recall` and automatic recall find the right session, on LoCoMo.

    python -m tests.bench.locomo PATH [--embed]

PATH is `data/locomo10.json` of github.com/snap-research/LoCoMo (CC BY-NC 4.0), whose authors
labelled the turns that answer each question. Each conversation is a project, each of its sessions
is a session, and its two speakers are the user and the assistant. Every question that has an
answering turn is asked as it is written. `--embed` adds the default embedding model.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace

import trio

from reprise.actors.conversation.features.recall.tool import RecallArguments, recall_tool
from reprise.actors.protocol import excerpts
from reprise.actors.protocol.content import UserMessage
from reprise.actors.protocol.recall import SearchSessions
from reprise.actors.recall import retriever
from reprise.actors.secrets.mask import Mask
from tests.support import recall_set
from tests.support.histories import answer, save
from tests.support.recall_harness import RecallHarness, hub_variables

UNRELATED = [*recall_set.CALIBRATION_NEW, *recall_set.HELD_OUT_NEW]


def load(rig, conversation):
    """Save its sessions, and return each turn's session and text by the turn's id."""
    turns = {}
    for name, said in conversation.items():
        if isinstance(said, list):
            is_user = (one["speaker"] == conversation["speaker_a"] for one in said)
            texts = zip(is_user, (one["text"] for one in said), strict=True)
            save(rig.sql, name, *(UserMessage(text=it) if own else answer(it) for own, it in texts))
            turns |= {one["dia_id"]: (name, one["text"]) for one in said}
    return turns


async def use_tool(rig, query):
    async def current_mask():
        return Mask()

    services = SimpleNamespace(
        call_store=rig.store,
        current_mask=current_mask,
        folder=Path("/"),
        home=SimpleNamespace(root=rig.home),
        journal=SimpleNamespace(entries=[]),
        publisher=SimpleNamespace(state=SimpleNamespace(server=None)),
        session="asker",
    )
    context = SimpleNamespace(max_chars=50_000)
    call = await recall_tool(services).prepare(RecallArguments(query=query), context)
    return (await call.run()).text


async def measure(rig, sample, scores):
    turns = load(rig, sample["conversation"])
    for one in sample["qa"]:
        question, evidence = one["question"], [turns[id] for id in one["evidence"] if id in turns]
        if not evidence:
            continue
        searched = (await rig.store(SearchSessions(words=question, limit=1))).matches.sessions
        told = await use_tool(rig, question)
        for way, sessions in {
            "search": [match.info.id for match in searched],
            "session_recall": [source.session for source in excerpts.sources(told)],
            "automatic recall": await rig.sessions(question),
        }.items():
            is_right = bool(sessions) and sessions[0] in dict(evidence)
            scores[f"{way}: the right session is first"].append(is_right)
        is_told = any(text.strip() in told for _, text in evidence)
        scores["session_recall: an answering turn reaches the model"].append(is_told)
        scores["session_recall: characters"].append(len(told))
    for prompt in UNRELATED:
        scores["automatic recall: a coding prompt gets anything"].append(
            bool(await rig.text(prompt))
        )


async def main(path, embeds):
    retriever._GIVE_WAY_S = 0
    scores = defaultdict(list)
    with tempfile.TemporaryDirectory() as home:
        for sample in json.loads(path.read_bytes()):
            with closing(RecallHarness(home, hub_variables(), by_meaning=embeds)) as rig:
                await measure(rig, sample, scores)
    for name, values in scores.items():
        print(f"{name}: {fmean(values):.3f} of {len(values):,}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("path", type=Path, nargs="?")
    parser.add_argument("--embed", action="store_true")
    given = parser.parse_args()
    if given.path is None:
        print("skipped, since it needs the path of LoCoMo's data")
    else:
        trio.run(main, given.path, given.embed)
