import copy
import json
import re
from typing import get_args

import pytest
from jsonschema import Draft202012Validator

from reprise.actors.protocol.context import Clearing
from reprise.actors.protocol.entries import Entry
from reprise.ui.cli import options
from reprise.ui.client import commands, events
from reprise.ui.headless.rpc.handlers import HANDLERS
from reprise.ui.headless.rpc.outgoing import entry_of
from reprise.ui.headless.rpc.schema import schema
from tests.support import manual

SAVED = json.loads(manual.page("rpc.schema.json"))
PROSE = ("description", "title", "discriminator")


def facts(node, place=()):
    """A schema as a set of small statements, in which the order of a list does not count."""
    for key, value in node.items():
        if key in ("$defs", "properties"):
            for name, inner in value.items():
                yield (*place, name, "exists")
                yield from facts(inner, (*place, name))
        elif key in ("oneOf", "anyOf", "enum", "required"):
            yield from ((*place, key, json.dumps(one, sort_keys=True)) for one in value)
        elif key in ("items", "additionalProperties") and isinstance(value, dict):
            yield from facts(value, (*place, key))
        elif key not in PROSE:
            yield (*place, key, json.dumps(value, sort_keys=True))


def breaks(old, new):
    """The differences that could stop a program written for `old` from working."""
    before, after = set(facts(old)), set(facts(new))

    def is_input(fact):
        return old["$defs"].get(fact[0], {}).get("additionalProperties") is False

    def is_harmless_loss(fact):
        return is_input(fact) and fact[-2] == "required"

    def is_harmless_gain(fact):
        if fact[-1] == "exists" or any((*fact[:n], "exists") not in before for n in owners(fact)):
            return True
        if fact[-2] == "required":
            return not is_input(fact)
        return fact[-2] in ("oneOf", "enum") or (fact[-2] == "anyOf" and is_input(fact))

    def owners(fact):
        return (1, 2) if len(fact) > 3 else (1,)

    lost = [("lost", *fact) for fact in before - after if not is_harmless_loss(fact)]
    return lost + [("new", *fact) for fact in after - before if not is_harmless_gain(fact)]


def test_no_promise_of_the_saved_schema_is_broken():
    assert not breaks(SAVED, schema()), "this breaks programs: undo it, do not save a new schema"


def test_the_saved_schema_is_up_to_date(capsys):
    with pytest.raises(SystemExit):
        options.parse(["--rpc-schema"])
    printed = json.loads(capsys.readouterr().out)
    again = "if it is only an addition: reprise --rpc-schema > docs/rpc.schema.json"
    assert set(facts(printed)) == set(facts(SAVED)), again


@pytest.mark.parametrize(
    ("is_break", "change"),
    [
        (False, lambda it: it["Prompt"]["properties"].update(tone={"type": "string"})),
        (False, lambda it: it["Prompt"]["required"].remove("text")),
        (False, lambda it: it["Job"]["required"].append("new")),
        (False, lambda it: it["Job"]["properties"]["kind"]["enum"].append("new")),
        (False, lambda it: it.update(New2={"required": ["a"]})),
        (False, lambda it: it["Output"]["oneOf"].append({"$ref": "#/$defs/New2"})),
        (True, lambda it: it.pop("Pin")),
        (True, lambda it: it["Job"]["properties"].pop("label")),
        (True, lambda it: it["Job"]["required"].remove("label")),
        (True, lambda it: it["Job"]["properties"]["label"].update(type="integer")),
        (True, lambda it: it["Job"]["properties"]["record"]["anyOf"].append({"type": "array"})),
        (True, lambda it: it["Prompt"]["required"].append("files")),
        (True, lambda it: it["Prompt"]["properties"]["steer"].update(default=False)),
        (True, lambda it: it["Prompt"]["properties"]["text"].update(maxLength=5)),
        (True, lambda it: it["Prompt"].update({"x-result": {"$ref": "#/$defs/View"}})),
        (True, lambda it: it["SetMode"]["properties"]["mode"]["enum"].remove("auto")),
    ],
)
def test_a_break_is_told_from_an_addition(is_break, change):
    changed = copy.deepcopy(SAVED)
    change(changed["$defs"])
    assert bool(breaks(SAVED, changed)) == is_break


def test_every_command_is_handled_and_everything_is_in_the_manual():
    page = manual.page("rpc.md")
    assert set(HANDLERS) == set(commands.BY_TYPE.values())
    kinds = [kind.model_fields["type"].default for kind in get_args(events.Event)]
    tables = page[page.index("## Commands") : page.index("## Leaving")]
    listed = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (`.*?) \|", tables, re.MULTILINE)))
    assert sorted(listed) == sorted([*commands.BY_TYPE, *kinds])
    validator = Draft202012Validator(SAVED)
    examples = re.findall(r'^\{".*', page, re.MULTILINE)
    assert examples and all(validator.is_valid(json.loads(line)) for line in examples)
    assert not validator.is_valid({"type": "prompt"})


def test_clearing_is_an_entry_of_its_own_type():
    body = Clearing(kept_chars={"a": 0}, freed_tokens=900)
    shown = entry_of(Entry(id="b", parent="a", at=0, body=body)).body.model_dump()
    assert shown == {"type": "clearing", "kept_chars": {"a": 0}, "freed_tokens": 900}
