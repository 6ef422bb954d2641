"""The mark of a test whose commands must be traced."""

import pytest

from reprise.actors.tracing import seccomp

needs_tracing = pytest.mark.skipif(bool(seccomp.obstacle()), reason=seccomp.obstacle())
