"""Many terminals and many conversations at once."""

import threading
import time

import trio

from reprise.actors.protocol.conversation import ONE_PROMPT, Prompt
from reprise.actors.protocol.events import StateChanged, Warned
from tests.stress import checker
from tests.support.gateway import terminal, until
from tests.support.script import Reply


def start_at_once(product, terminals):
    started = [product.start("-p", f"msg-t{number}-1") for number in range(terminals)]
    runs = [product.finish(process) for process in started]
    problems = [f"status {one.returncode}: {one.stderr}" for one in runs if one.stdout != "ok\n"]
    if len(product.sessions()) != terminals:
        problems.append(f"{len(product.sessions())} sessions were saved")
    return problems, {"terminals": terminals, "visible waits": sum(bool(r.stderr) for r in runs)}


async def stream_at_once(product, conversations, supervisors):
    """Every answer is under way before any of them streams, and then all do, for ten seconds."""
    all_asked = threading.Barrier(conversations, timeout=240)
    text = "sixteen letters " * 100

    def answer(_):
        all_asked.wait()
        return Reply(text, pause_s=0.1)

    async def one_supervisor(number):
        async with terminal(product) as screen:
            count = conversations // supervisors
            talks = [await screen.open(capabilities=ONE_PROMPT) for _ in range(count)]
            for index, talk in enumerate(talks):
                await talk.call(Prompt(text=f"msg-s{number}c{index}-1"))
                acknowledged.add((talk.id, f"msg-s{number}c{index}-1"))
            for talk in talks:
                ended = await until(lambda: talk.state.last_turn, patience_s=300)  # noqa: B023
                if ended.text != text:
                    problems.append(f"{talk.id}: {ended.outcome} {ended.reason}")
            for _, _, event in screen.seen:
                if isinstance(event, Warned):
                    problems.append(event.text)
                elif isinstance(event, StateChanged) and event.state.not_saved:
                    waits.append(event)

    checker.install_audit(product)
    product.model.otherwise = answer
    acknowledged, problems, waits, began = set(), [], [], time.monotonic()
    async with trio.open_nursery() as nursery:
        for number in range(supervisors):
            nursery.start_soon(one_supervisor, number)
    figures = {"conversations": len(acknowledged), "supervisors": supervisors}
    figures |= {"visible waits": len(waits), "seconds": round(time.monotonic() - began)}
    return problems + checker.violations(product, acknowledged), figures
