"""What a real session costs: python -m tests.bench.bill SESSION.jsonl... [--window N] [--agent A]

The public sessions are large-session.jsonl and before-compaction.jsonl, in
packages/coding-agent/test/fixtures of github.com/badlogic/pi-mono (MIT). Each prompt is given to
the agent in print mode, with its default settings, and a scripted model repeats the recorded
steps. Reads and edits use the agent's own tools, on stand-in files. pi must be on PATH.
"""

import argparse
import itertools
import json
import re
import tempfile
from pathlib import Path

from tests.support.model_server import ModelServer
from tests.support.peer_agents import Pi, Reprise
from tests.support.recorded_session import BYTES_PER_TOKEN, Bill, Regrets, read_turns
from tests.support.script import Call, Reply

SUMMARY = "The work so far is told here at some length. " * 180  # 2,000 tokens
_ASKS_FOR_SUMMARY = "Reply with the summary alone"
_LONGEST_READ_CHARS = 40_000  # so that neither agent cuts off the line that marks it


class ScriptedModel:
    """Repeats the steps of a turn, prepares the files that they use, and keeps the bill."""

    def __init__(self, agent, reports_cache):
        self.steps = []
        self.bill, self.regrets = Bill(), Regrets()
        self.summaries = self.largest = 0
        self._agent = agent
        self._outputs = itertools.count()
        self._reports_cache = reports_cache

    def __call__(self, seen):
        self._agent.model.requests.clear()
        self._agent.model.asides.clear()
        if not seen.tools or _ASKS_FOR_SUMMARY in seen.last:
            self.summaries += 1
            reply = Reply(SUMMARY)
        else:
            step = self.steps.pop(0)
            self.regrets.check(step, seen.text)
            files = {}
            reply = Reply(step.text, [self._call(call, files) for call in step.calls])
            for name, text in files.items():
                path = self._agent.folder / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.unlink(missing_ok=True) if text is None else path.write_text(text)
        parts = [seen.body.get("tools"), *seen.body["messages"]]
        written = len(reply.text) + sum(len(json.dumps(call.arguments)) for call in reply.calls)
        tokens, cached = self.bill.add(
            [json.dumps(part, ensure_ascii=False).encode() for part in parts], written
        )
        self.largest = max(self.largest, tokens)
        reply.usage = (tokens, written // BYTES_PER_TOKEN, cached * self._reports_cache)
        reply.piece_chars = 100_000
        return reply

    def _call(self, call, files):
        is_pi, given, path = isinstance(self._agent, Pi), call.arguments, call.path
        if call.name == "read":
            call.result = call.result[:_LONGEST_READ_CHARS]
            files[path] = (files.get(path) or "") + self.regrets.marked(call)
            return self._agent.read(path).calls[0]
        if call.name == "write":
            files[path] = None
            return Call("write" if is_pi else "write_file", given | {"path": path})
        if call.name == "edit":
            old, new = given["oldText"], given["newText"]
            if not call.failed:
                files[path] = f"{files.get(path) or ''}{old}\n"
            if is_pi:
                return Call("edit", {"path": path, "edits": [{"oldText": old, "newText": new}]})
            return Call("edit_file", {"path": path, "old_string": old, "new_string": new})
        output = f"out{next(self._outputs)}"
        files[output] = call.result
        words = re.sub(r"[^\w./-]", " ", given["command"])  # as a comment, to keep its size
        return Call("bash" if is_pi else "execute", {"command": f"cat {output} # {words}"})


def replay(kind, session, window, reports_cache):
    server = ModelServer()
    with tempfile.TemporaryDirectory() as root:
        agent = kind(root, server, window)
        model = server.otherwise = server.aside = ScriptedModel(agent, reports_cache)
        try:
            for number, turn in enumerate(read_turns(session)):
                model.steps = turn.steps
                flags = ["--yolo"] * (kind is Reprise) + ["-c"] * (number > 0)
                agent.run(*flags, "-p", input=turn.prompt)
                assert not model.steps, f"turn {number} ended early"
        finally:
            agent.close()
            server.close()
    assert not server.refused, server.refused
    return model


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("sessions", nargs="+", type=Path)
    parser.add_argument("--window", type=int, default=200_000)
    parser.add_argument("--agent", choices=["Reprise", "pi"], help="only this one")
    parser.add_argument("--unreported", action="store_true", help="the server hides its cache hits")
    given = parser.parse_args()
    for kind in (Reprise, Pi):
        for session in given.sessions if given.agent in (None, kind.name) else ():
            model = replay(kind, session, given.window, not given.unreported)
            print(
                f"{kind.name}, {session.name}, window {given.window:,}: "
                f"bill {model.bill.total:,.0f}, regrets {model.regrets.count}, "
                f"requests for summaries {model.summaries}, largest request {model.largest:,}",
                flush=True,
            )


if __name__ == "__main__":
    main()
