import pytest

from tests.support.code_search import search
from tests.support.workbench import Workbench


class IndexedBench(Workbench):
    def __init__(self, root):
        super().__init__(root)
        self.home = self.root / "data"
        self.search_index = lambda query: search(self.home, self.folder, query)

    async def rows(self, query):
        return (await self.text("search_code", query=query)).split("\n")

    async def places(self, query):
        return [row.partition(": ")[0] for row in await self.rows(query) if row != "No matches."]


@pytest.fixture
def bench(tmp_path):
    return IndexedBench(tmp_path)
