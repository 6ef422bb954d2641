import os
import shlex
import subprocess

import pytest

from reprise.actors.tracing import seccomp
from tests.support.rewind_harness import RewindHarness
from tests.support.small_disk import AS_ORDINARY_USER


@pytest.fixture(autouse=True)
def _needs_tracing():
    if why := seccomp.obstacle():  # as when Reprise runs its own tests
        pytest.skip(why)


@pytest.fixture
def site(tmp_path):
    site = RewindHarness(tmp_path)
    yield site
    site.database.close()


@pytest.fixture
def unprivileged(reprise):
    """The product with no capability, unless this is root on a machine without user namespaces."""
    if os.geteuid() == 0 and subprocess.call([*AS_ORDINARY_USER, "true"]) == 0:
        script = reprise.root / "under-unshare"
        script.write_text(
            f'#!/bin/sh\nexec {shlex.join([*AS_ORDINARY_USER, reprise.command])} "$@"\n'
        )
        script.chmod(0o755)
        reprise.command = str(script)
    return reprise
