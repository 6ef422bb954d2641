import pytest

from tests.support.rewind_harness import RewindHarness


@pytest.fixture
def site(tmp_path):
    site = RewindHarness(tmp_path)
    yield site
    site.database.close()
