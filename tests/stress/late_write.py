"""The one moment that only the epoch check guards, which chance alone would seldom arrange: a
commit is on its way when its owner freezes, and arrives after the session has changed hands."""

import shutil
from contextlib import suppress
from pathlib import Path

import trio

import reprise.actors
from reprise.actors.protocol.conversation import Prompt
from reprise.actors.runtime.errors import Refused
from tests.stress import checker
from tests.support.gateway import terminal, until

_THE_CHECK = "if catalog.lease_of(sql, session) != lease:"


def take_out_the_epoch_check(product):
    """Makes the product run a copy of the source that lacks it."""
    source, copy = (
        Path(reprise.actors.__file__).parent,
        product.own_installation() / "reprise/actors",
    )
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns("__pycache__"))
    writes = copy / "store" / "writes.py"
    assert _THE_CHECK in writes.read_text()
    writes.write_text(writes.read_text().replace(_THE_CHECK, "if False:"))


async def late_write(product):
    """Returns the violations."""

    async def send(talk):
        with suppress(Refused):
            await talk.call(Prompt(text="msg-late-2"))

    checker.install_audit(product)
    async with terminal(product) as first, trio.open_nursery() as nursery:
        sleeper = await first.open(auto_title=False)
        await sleeper.ask("msg-late-1")
        (store,), (supervisor,) = product.processes("store"), product.processes("super")
        store.suspend()
        nursery.start_soon(send, sleeper)
        await until(lambda: sleeper.state.not_saved, "the commit waits in the store's mailbox")
        supervisor.suspend()
        async with terminal(product) as second:
            taker = await second.open("latest", auto_title=False)
            await until(lambda: taker.view.holder is None, "the lease is taken")
            store.resume()
            await trio.sleep(1)
            supervisor.resume()
            await until(lambda: sleeper.view.holder, "the old owner is a viewer")
    return checker.violations(product, {(sleeper.id, "msg-late-1")})
