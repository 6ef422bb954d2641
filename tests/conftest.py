import os
import signal
import sys

import pytest
from hypothesis import HealthCheck, settings

from tests.support.model_server import ModelServer
from tests.support.preloader import Preloader
from tests.support.product import Product

for name in list(os.environ):
    if name.startswith(("REPRISE_", "OPENAI_", "ANTHROPIC_", "AZURE_OPENAI_")):
        del os.environ[name]
for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME"):  # whoever runs the tests has their own set-up
    os.environ[name] = os.devnull

signal.signal(signal.SIGHUP, signal.SIG_DFL)  # or under nohup the product would ignore it too
signal.signal(signal.SIGINT, signal.default_int_handler)  # which a script's `&` ignores

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--skip-long", action="store_true", help="leave out the tests marked long")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--skip-long"):
        config.hook.pytest_deselected(items=list(filter(_is_long, items)))
        items[:] = [item for item in items if not _is_long(item)]


def _is_long(item):
    mark, case = item.get_closest_marker("long"), getattr(item, "callspec", None)
    return mark is not None and not (case and case.id in mark.kwargs.get("but", ()))


def pytest_runtest_setup(item):
    """CI has every outside program, so only this shows it a test that `-m thorough` cannot run."""
    marks = {mark.name for mark in item.iter_markers()}
    if "thorough" in marks and (outside := marks & {"programs", "servers", "packaging"}):
        pytest.fail(f"a thorough test needs nothing from outside, but this is marked {outside}")


@pytest.fixture
def model():
    server = ModelServer()
    yield server
    server.close()
    assert not server.refused, "a malformed request was sent"


@pytest.fixture(scope="session")
def preloader():
    shared = Preloader() if sys.platform == "linux" else None
    yield shared
    if shared:
        shared.close()


@pytest.fixture
def reprise(tmp_path, model, preloader):
    product = Product(tmp_path, model)
    product.preloader = preloader
    yield product
    log = product.log()
    product.close()
    assert "Traceback" not in log, log
