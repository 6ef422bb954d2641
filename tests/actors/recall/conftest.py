from contextlib import closing

import pytest

from tests.support.histories import Embeddings


@pytest.fixture
def embeddings():
    with closing(Embeddings()) as server:
        yield server
