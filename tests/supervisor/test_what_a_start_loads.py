"""A start is nearly all imports, so these tests watch which process imports what."""

from collections import defaultdict

RECORD_IMPORTS = """
import sys

def record(event, arguments):
    if event == "exec" and getattr(arguments[0], "co_name", "") == "<module>":
        with open("/proc/self/comm") as name, open({log!r}, "a") as log:
            print(name.read().strip(), arguments[0].co_filename, file=log)

sys.addaudithook(record)
"""
NOT_FOR_A_PLAIN_TURN = (
    *("/httpx2/", "/mcp/", "/urwid/", "/markdown_it/", "/yaml/"),
    *("/tomlkit/", "/genai_prices/", "/jsonschema/", "/tree_sitter/", "/PIL/", "/asyncio/"),
    *("/other_agents/sources.py", "/actors/job/", "/actors/sandbox/", "/headless/line.py"),
)


def test_a_plain_turn_loads_only_what_it_needs_and_common_code_once(reprise):
    log = reprise.root / "imports"
    reprise.own_installation(RECORD_IMPORTS.format(log=str(log)))
    assert reprise.run("-p", "hello").stdout == "ok\n"
    loaders = defaultdict(list)
    for line in log.read_text().splitlines():
        process, path = line.split(" ", 1)
        loaders[path].append(process)

    def loaders_of(part):
        return {tuple(processes) for path, processes in loaders.items() if part in path}

    assert [part for part in NOT_FOR_A_PLAIN_TURN if loaders_of(part)] == []
    for common in ("/actors/protocol/", "/trio/", "/h11/", "/sqlite3/"):
        assert loaders_of(common) == {("reprise",)}, common
    for shared in ("/actors/conversation/", "/httpx/", "/httpcore/"):
        assert loaders_of(shared) == {("reprise-fork",)}, shared
    assert loaders_of("/actors/store/actor.py") == {("reprise-store",)}
