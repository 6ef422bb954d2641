"""The manual's links lead somewhere, and it names all that a user can set or type."""

import argparse
import re
from pathlib import Path
from typing import get_args

import pytest

from reprise.actors.settings.schema import VARIABLES, Settings
from reprise.actors.settings.section import Section
from reprise.ui.cli import options
from reprise.ui.cli.main import SUBCOMMANDS
from reprise.ui.cli.suggesting import parser_of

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
    yield "reprise", options.parser()
    for word in SUBCOMMANDS:
        yield from commands_of(word, parser_of(word))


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
