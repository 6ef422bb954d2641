import os
import shutil
import threading
from types import SimpleNamespace

import pytest
import trio

from reprise.actors.local.children import ProcessLauncher
from reprise.actors.local.library import ModelLibrary
from reprise.actors.local.sources import DEFAULT, FALLBACK, Repository
from reprise.actors.local.status import PreparationStatus
from reprise.actors.providers import hub as hub_module
from reprise.actors.runtime.errors import Refused
from tests.actors.local.stand_ins import gguf_bytes
from tests.support.gateway import until

MODEL = Repository("maker/model")
DATA = gguf_bytes(padding=100_000)


@pytest.fixture
def shelf(tmp_path, hub, monkeypatch):
    """Makes libraries that share a folder, as those of several terminals do."""
    monkeypatch.setattr(hub_module, "RETRY_DELAYS_S", (0, 0))
    hub.repositories[MODEL.name] = {"a.md": b"a", "b.md": b"b", "m-Q4_K_M.gguf": DATA}

    def library(status=None, **variables):
        children = ProcessLauncher(None, tmp_path, {"HF_ENDPOINT": hub.url, **variables})
        return ModelLibrary(tmp_path / "models", children, status or PreparationStatus())

    return library


async def interrupt_half_way(library, hub, status):
    hub.hold = threading.Event()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(library.obtain, MODEL)
        await until(lambda: status.progress and status.progress.done == len(DATA) // 2)
        assert (status.progress.total, status.progress.unit) == (len(DATA), "bytes")
        nursery.cancel_scope.cancel()
    hub.hold.set()


async def test_a_model_is_fetched_once_and_then_needs_no_hub(shelf, hub):
    path = await shelf(HF_TOKEN="secret\n").obtain(MODEL)
    assert path.read_bytes() == DATA
    assert hub.authorizations == {"Bearer secret"}
    hub.close()
    assert await shelf().obtain(MODEL) == path


@pytest.mark.parametrize("serves_ranges", [True, False])
async def test_an_interrupted_download_goes_on(shelf, hub, serves_ranges):
    hub.serves_ranges, status = serves_ranges, PreparationStatus()
    await interrupt_half_way(shelf(status), hub, status)
    assert (await shelf().obtain(MODEL)).read_bytes() == DATA
    assert [first for _, first in hub.downloads] == [0, len(DATA) // 2 if serves_ranges else 0]


async def test_halves_of_two_uploads_are_not_joined(shelf, hub):
    status = PreparationStatus()
    await interrupt_half_way(shelf(status), hub, status)
    hub.repositories[MODEL.name]["m-Q4_K_M.gguf"] = DATA[::-1]
    path = await shelf().obtain(MODEL)
    assert path.read_bytes() == DATA[::-1]
    assert not list(path.parent.glob("*.part"))


async def test_dropped_connections_are_retried_while_they_bring_something(shelf, hub):
    hub.cut_after = 0
    with pytest.raises(Refused, match="the download of maker/model broke off"):
        await shelf().obtain(MODEL)
    hub.cut_after = 15_000
    assert (await shelf().obtain(MODEL)).read_bytes() == DATA


async def test_two_at_once_download_once(shelf, hub):
    hub.hold, second = threading.Event(), PreparationStatus()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(shelf().obtain, MODEL)
        await until(lambda: hub.downloads)
        nursery.start_soon(shelf(second).obtain, MODEL)
        await until(lambda: second.progress and "Waiting for another" in second.progress.label)
        hub.hold.set()
    assert len(hub.downloads) == 1


@pytest.mark.parametrize("tamper", [lambda data: data[::-1], lambda data: data + b"more"])
async def test_a_damaged_download_is_thrown_away(shelf, hub, tamper):
    hub.tamper = tamper
    with pytest.raises(Refused, match="arrived damaged"):
        await shelf().obtain(MODEL)
    hub.tamper = bytes
    assert (await shelf().obtain(MODEL)).read_bytes() == DATA


async def test_a_disk_without_room_is_found_before_the_download(shelf, hub, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=len(DATA) - 1))
    with pytest.raises(Refused, match=r"maker/model needs .* GB, and .* GB are free in "):
        await shelf().obtain(MODEL)
    assert not hub.downloads


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
async def test_a_disk_that_fills_is_named(shelf, hub, tmp_path):
    status = PreparationStatus()
    await interrupt_half_way(shelf(status), hub, status)
    (partial,) = tmp_path.glob("models/*/*.part")
    partial.unlink()
    partial.symlink_to("/dev/full")
    with pytest.raises(Refused, match=r"cannot save maker/model in .*: No space left on device"):
        await shelf().obtain(MODEL)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (401, "the hub has no maker/model, or it needs HF_TOKEN"),
        (403, "the hub refuses maker/model"),
        (503, "cannot reach .* to download maker/model: HTTP 503"),
        ({"README.md": b"words"}, "maker/model holds no model"),
    ],
)
async def test_a_repository_that_cannot_be_had_leaves_nothing(
    shelf, hub, tmp_path, answer, message
):
    hub.repositories[MODEL.name] = answer
    with pytest.raises(Refused, match=message):
        await shelf().obtain(MODEL)
    assert not (tmp_path / "models").exists()


async def test_a_default_that_is_refused_gives_way_to_the_fallback(shelf, hub):
    hub.repositories = {DEFAULT.name: 403, FALLBACK.name: {"m.gguf": DATA}}
    status = PreparationStatus()
    repository, path = await shelf(status).default()
    assert (repository, path.read_bytes()) == (FALLBACK, DATA)
    (warning,) = status.warnings
    assert DEFAULT.name in warning and "403" in warning and FALLBACK.name in warning

    hub.repositories[DEFAULT.name] = {"m.gguf": DATA}
    assert (await shelf().default())[0] == FALLBACK, "gigabytes are not fetched unasked"
    await shelf().obtain(DEFAULT)
    assert (await shelf().default())[0] == DEFAULT


async def test_no_network_is_no_reason_for_the_fallback(shelf, hub):
    hub.close()
    status = PreparationStatus()
    with pytest.raises(Refused, match=f"cannot reach {hub.url} to download {DEFAULT}"):
        await shelf(status).default()
    assert not status.warnings
