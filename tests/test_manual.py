"""The manual names all that a user can set or type, and its links, tables and examples hold."""

import argparse
import re
import shlex
import tomllib
from pathlib import Path
from typing import get_args

import pytest

from reprise.actors.settings.plugins import Hook, McpServer
from reprise.actors.settings.schema import VARIABLES, Settings
from reprise.actors.settings.section import Section
from reprise.ui.cli import parsers
from tests.support.manual import examples
from tests.support.script import call

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_FENCED = re.compile(r"^```.*?^```$", re.M | re.S)
_INLINE = re.compile(r"`[^`]+`")


def prose(page):
    return _FENCED.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", prose(page))
    return [target for target in targets if "://" not in target]


@pytest.fixture(scope="module")
def code():
    """All that the manual sets as code, since a bare `days` in a sentence names no setting."""
    blocks = [block for page in PAGES for block in _FENCED.findall(page.read_text())]
    return "\n".join([*blocks, *(one for page in PAGES for one in _INLINE.findall(prose(page)))])


def unnamed(words, code):
    assert words
    return sorted(one for one in words if not re.search(rf"(?<![\w-]){one}(?![\w-])", code))


def keys_of(kind):
    if isinstance(kind, type) and issubclass(kind, Section):
        for name, field in kind.model_fields.items():
            yield name
            yield from keys_of(field.annotation)
    for inner in get_args(kind):
        yield from keys_of(inner)


def commands_of(name, parser):
    """Each command's words, with its parser."""
    yield name, parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, inner in action.choices.items():
                yield from commands_of(f"{name} {word}", inner)


def all_commands():
    yield "reprise", parsers.conversation_parser()
    for name, parser in commands_of("", parsers.command_parser()):
        if name:
            yield name.strip(), parser


def tables(page):
    """Each as its rows of cells, the headings first."""
    for table in re.findall(r"(?:^\|.*\n)+", prose(page), re.M):
        heading, _, *rows = table.splitlines()
        yield [
            [cell.strip() for cell in re.split(r"(?<!\\)\|", row)[1:-1]] for row in (heading, *rows)
        ]


def names_in(cell):
    return re.findall(r"`([^`]+)`", cell)


def section_under(heading):
    """The settings that a table describes, from a heading such as "In `[jobs]`"."""
    path = "".join(names_in(heading)).strip("[]")
    if listed := {"hooks": Hook, "mcp_servers.NAME": McpServer}.get(path):
        return listed
    section = Settings
    for name in filter(None, path.split(".")):
        section = section.model_fields[name].annotation
    return section


def test_every_link_and_anchor_resolves():
    broken = []
    for page in PAGES:
        for link in links(page):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links(PAGES[0])}
    assert set(PAGES[1:]) - listed == set()


def test_every_source_file_that_is_named_exists(code):
    named = set(re.findall(r"(?<![\w/.])(?:actors|supervisor|ui|tests)/[\w/.]+", code))
    assert named
    assert sorted(path for path in named if not (ROOT / path).exists()) == []


def test_every_setting_and_variable_is_named(code):
    assert unnamed({*keys_of(Settings), *VARIABLES}, code) == []


def test_every_command_and_flag_is_named(code):
    commands = dict(all_commands())
    assert unnamed({name.replace(" ", r" \[?") for name in commands}, code) == []
    actions = (action for parser in commands.values() for action in parser._actions)
    flags = {flag for one in actions for flag in one.option_strings if flag.startswith("--")}
    assert unnamed(flags, code) == []


def test_every_row_has_as_many_cells_as_its_heading():
    rows = ((table[0], row) for page in PAGES for table in tables(page) for row in table)
    assert [row for heading, row in rows if len(row) != len(heading)] == []


def test_stated_defaults_are_the_real_ones():
    stated, real = {}, {}
    for heading, *rows in (table for page in PAGES for table in tables(page)):
        for keys, default, _ in rows if heading[1:] == ["Default", "Meaning"] else ():
            fields = [section_under(heading[0]).model_fields[key] for key in names_in(keys)]
            try:
                values = tomllib.loads(f"all = [{default.replace('`', '')}]")["all"]
            except tomllib.TOMLDecodeError:  # it is in words, such as "no limit"
                assert not any(field.default for field in fields), keys
                continue
            if values:
                stated[heading[0], keys] = [tuple(v) if isinstance(v, list) else v for v in values]
                real[heading[0], keys] = [field.default for field in fields]
    assert len(stated) > 25 and stated == real


def test_the_changelog_upgrades_from_another_version_than_this():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    earlier = re.findall(r"upgrade from (\d+\.\d+\.\d+)", prose(ROOT / "docs" / "changelog.md"))
    assert earlier and version not in earlier


def test_every_example_of_settings_is_valid():
    found = [tomllib.loads(text) for page in PAGES[1:] for text in examples(page.name, "toml")]
    settings = [one for one in found if "project" not in one]  # an extension's pyproject.toml
    assert settings
    for one in settings:
        Settings.model_validate(one)


def test_every_example_of_a_command_line_parses():
    blocks = (block for page in PAGES for block in _FENCED.findall(page.read_text()))
    pattern = r"^(?:.* \| |[A-Z_]+=\S+ )?reprise (.*?)(?: <<.*)?$"
    lines = [line for block in blocks for line in re.findall(pattern, block, re.M)]
    given = [shlex.split(line, comments=True) for line in lines]
    whole = [words for words in given if not any("[" in word for word in words)]  # no synopses
    assert len(whole) > 25
    for words in whole:
        expanded = parsers.expand_shorthands(words)
        if expanded and expanded[0] in parsers.SUBCOMMANDS:
            parsers.parse_command(words)
        else:
            parsers.conversation_parser().parse_intermixed_args(expanded)


def test_the_tools_have_the_arguments_that_are_listed(reprise, model):
    _, *rows = next(tables(ROOT / "docs" / "tools.md"))
    listed = {names_in(tool)[0]: names_in(arguments) for tool, arguments, _ in rows}
    reprise.configure("[memory]\nenabled = true")
    (reprise.home / "skills" / "one").mkdir(parents=True)
    (reprise.home / "skills" / "one" / "SKILL.md").write_text("---\ndescription: One\n---\n")
    model.say(call("task", description="look"))
    reprise.run("-p", "delegate")
    schemas = {
        tool["function"]["name"]: tool["function"]["parameters"]
        for request in model.requests
        for tool in request.body["tools"]
    }
    assert listed == {
        tool: [key + "?" * (key not in one.get("required", ())) for key in one["properties"]]
        for tool, one in schemas.items()
    }
