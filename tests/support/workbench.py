"""The workspace tools, called in this process on a scratch folder."""

import os
from dataclasses import replace
from pathlib import Path

from reprise.actors.protocol.content import AssistantMessage, ToolCall, ToolResult, new_key
from reprise.actors.protocol.entries import Entry
from reprise.actors.runtime.errors import Refused
from reprise.actors.tools.base import CallContext, ToolError
from reprise.actors.tools.catalog import WORKSPACE_TOOLS
from reprise.actors.tools.states import read_state

TOOLS = {tool.name: tool for tool in WORKSPACE_TOOLS}


class Workbench:
    """One conversation. Each call is an answer of its own, and its result joins `entries`."""

    def __init__(self, root):
        self.root = Path(root).resolve()
        self.folder = self.root / "work"
        self.folder.mkdir(exist_ok=True)
        self.mount = self.root / "mounted"  # seen as /background_jobs
        self.max_chars = 50_000
        self.environment = {"PATH": os.environ["PATH"], "REPRISE_HOME": str(self.root / "data")}
        self.entries = []
        self.changes = []
        self.blobs = {}
        self.search_index = None
        self.while_journaling = lambda: None

    def put(self, name, content=""):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def tree(self):
        return {path: read_state(path) for path in self.folder.rglob("*")}

    def log(self, body):
        self.entries.append(Entry(id=new_key(), parent=None, at=0, body=body))
        return self.entries[-1]

    async def plan(self, tool, /, **arguments):
        call = ToolCall(name=tool, arguments=arguments)
        self.log(AssistantMessage(blocks=(call,)))
        plan = await TOOLS[tool].prepare(TOOLS[tool].arguments(**arguments), self.workspace())

        async def run():
            output = await plan.run()
            said = {"text": output.text, "media": output.media, "views": output.views}
            self.log(ToolResult(call=call.id, name=tool, **said))
            return output

        return replace(plan, run=run)

    def workspace(self):
        return CallContext(
            call="call",
            folder=self.folder,
            environment=self.environment,
            max_chars=self.max_chars,
            journal=self._journal,
            mounted=self._mounted,
            entries=tuple(self.entries),
            blob=self._blob,
            search_index=self.search_index,
        )

    async def run(self, tool, /, **arguments):
        return await (await self.plan(tool, **arguments)).run()

    async def text(self, tool, /, **arguments):
        return (await self.run(tool, **arguments)).text

    async def error(self, tool, /, **arguments):
        try:
            output = await self.run(tool, **arguments)
        except (ToolError, OSError) as error:
            return str(error)
        raise AssertionError(f"it did not fail: {output.text}")

    async def _journal(self, changes, blobs):
        for change in changes:
            assert read_state(Path(change.path)).state == change.before, "journaled too late"
        self.changes += changes
        self.blobs |= blobs
        self.while_journaling()

    async def _mounted(self, name):
        if name.startswith("/background_jobs"):
            return self.mount / Path(name).relative_to("/background_jobs")
        return None

    async def _blob(self, key):
        if key not in self.blobs:
            raise Refused("missing", "there is no such blob")
        return self.blobs[key]
