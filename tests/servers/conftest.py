"""Tests against real servers: `.dev/test -e servers`, with `llama-server` and `ollama` on PATH.

Add `-- -m 'servers and not slow'` to use only a 135M model, and leave out the 1.7B one.
"""

import os

import pytest
import trio

from reprise.actors.local.children import ProcessLauncher
from reprise.actors.local.library import ModelLibrary
from reprise.actors.local.sources import Repository
from reprise.actors.local.status import PreparationStatus

HUB_VARIABLES = {
    name: value
    for name, value in os.environ.items()
    if name.startswith(("HF_ENDPOINT", "SSL_CERT_")) or name.lower().endswith("_proxy")
}


@pytest.fixture(scope="session")
def models(request):
    """Kept from run to run; `pytest --cache-clear` empties it."""
    return request.config.cache.mkdir("models")


@pytest.fixture(scope="session")
def obtain(models, tmp_path_factory):
    async def fetch(name):
        async with trio.open_nursery() as nursery:
            children = ProcessLauncher(nursery, tmp_path_factory.mktemp("run"), HUB_VARIABLES)
            return await ModelLibrary(models, children, PreparationStatus()).obtain(
                Repository(name)
            )

    return lambda name: trio.run(fetch, name)


@pytest.fixture(scope="session")
def small_model(obtain):
    """It never calls a tool, but it writes sense, and so tests a protocol in seconds."""
    return obtain("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture
def reprise(reprise):
    del reprise.environment["REPRISE_BASE_URL"], reprise.environment["REPRISE_MODEL"]
    reprise.configure("auto_title = false\nmax_output_tokens = 60\n")
    return reprise
