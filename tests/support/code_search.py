"""The index actor's search, called in this process."""

import trio

from reprise.actors.index.actor import Search
from reprise.actors.protocol.index import SearchIndex
from reprise.actors.settings.paths import Home


async def search(home, workspace, query, **more):
    """It returns once the index is current, even if the answer is partial."""
    home.mkdir(exist_ok=True)
    request = SearchIndex(workspace=str(workspace), query=query, **more)
    async with trio.open_nursery() as nursery:
        return await Search(Home(home), request).answer(nursery)
