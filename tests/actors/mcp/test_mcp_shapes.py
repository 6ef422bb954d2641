"""Names, schemas, results and rules, without a server."""

import base64
import io
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import types
from PIL import Image

from reprise.actors.conversation.features.plugins.tools import tool_name
from reprise.actors.mcp import content as contents
from reprise.actors.mcp import manifests
from reprise.actors.permissions.paths import PathScope
from reprise.actors.permissions.policy import judge
from reprise.actors.protocol.actions import Action
from reprise.actors.settings.plugins import McpServer

SCOPE = PathScope(Path("/w"), Path("/h"), Path("/h/p"))
names = st.text("ab_-. /é", max_size=4) | st.text("aZ9_-.\n名", max_size=90)


@given(st.sets(st.tuples(st.sampled_from(["mcp", "extension"]), names, names), max_size=40))
def test_names_suit_every_provider_and_never_collide(tools):
    made = {tool_name(*one) for one in tools}
    assert len(made) == len(tools)
    assert all(re.fullmatch(r"[a-z][A-Za-z0-9_-]{0,63}", name) for name in made)


def test_plain_names_stay_plain_and_lookalikes_stay_apart():
    assert tool_name("mcp", "my_docs", "get-page") == "mcp__my_docs__get-page"
    alike = [("a__b", "c"), ("a", "b__c"), ("a_", "b"), ("a", "_b"), ("a", "b.c"), ("a", "b_c")]
    assert len({tool_name("mcp", *one) for one in alike}) == len(alike)


def offer(settings=(), **schemas):
    tools = [types.Tool(name=name, input_schema=schema) for name, schema in schemas.items()]
    return manifests.make(tools, "", McpServer(command="x", **dict(settings)))


def test_old_spellings_are_brought_up_to_date_and_nothing_is_lost():
    either = [{"required": ["pair"]}, {"required": ["items"]}]
    properties = {
        "pair": {"type": "array", "items": [{"type": "string"}], "additionalItems": False},
        "items": {"type": "array", "default": [{"type": "array"}]},
        "size": {"type": "number", "minimum": 0, "exclusiveMinimum": True},
    }
    schema = {"$schema": "draft-04", "type": "object", "properties": properties, "oneOf": either}
    (tool,) = offer(one=schema).tools
    assert tool.parameters == {
        "type": "object",
        "properties": {
            "pair": {"type": "array", "prefixItems": [{"type": "string"}], "items": False},
            "items": {"type": "array", "default": [{"type": "array"}], "items": {}},
            "size": {"type": "number", "exclusiveMinimum": 0},
        },
    }
    assert tool.description.endswith('[{"required": ["pair"]}, {"required": ["items"]}]}')


TEXT = {"type": "string"}
DEFINED = {"$defs": {name.upper(): {"properties": {name: TEXT}} for name in "ab"}}


@pytest.mark.parametrize(
    ("schema", "properties"),
    [
        (DEFINED | {"$ref": "#/$defs/A"}, {"a": TEXT}),
        (
            DEFINED | {"oneOf": [{"$ref": "#/$defs/A"}, {"$ref": "#/$defs/B"}]},
            {"a": TEXT, "b": TEXT},
        ),
        ({"properties": {"a": TEXT | {"$id": "#/a", "required": True, "enum": None}}}, {"a": TEXT}),
        ({"properties": {"a": {"properties": [], "const": None}}}, {"a": {"const": None}}),
        ({"properties": [], "patternProperties": {r"\p{L}": TEXT}}, {}),
    ],
)
def test_what_generators_write_is_sent_as_plain_properties(schema, properties):
    (tool,) = offer(one=schema).tools
    assert tool.parameters["properties"] == properties
    assert not tool.parameters.keys() & {"$ref", "patternProperties"}


def test_a_bad_schema_costs_only_its_own_tool():
    plain = {"type": "object"}
    made = offer(
        {"tools": ["get_*", "bad", "huge"], "read_only_tools": ["get_a"]},
        get_b=plain,
        get_a=plain,
        unwanted=plain,
        bad=plain | {"properties": {"x": {"type": "text"}}},
        huge=plain | {"description": "x" * 70_000},
    )
    assert [(one.name, one.read_only) for one in made.tools] == [("get_a", True), ("get_b", False)]
    assert [one.split(", ")[1] for one in made.problems] == ["bad", "huge"]


def test_it_is_said_when_tools_are_left_out_for_their_number(monkeypatch):
    monkeypatch.setattr(manifests, "_MAX_TOOLS", 2)
    made = offer({}, **{name: {"type": "object"} for name in "cab"})
    assert [one.name for one in made.tools] == ["a", "b"]
    assert made.problems == ("has 3 tools, and only 2 are offered",)


def convert(*content, **more):
    return contents.convert(types.CallToolResult.model_validate({"content": content, **more}))


def test_every_kind_of_content_is_passed_on_or_named():
    Image.new("RGB", (4000, 10)).save(wide := io.BytesIO(), "PNG")
    image = {"type": "image", "mimeType": "image/png"}
    used = convert(
        image | {"data": base64.b64encode(wide.getvalue()).decode()},
        image | {"data": base64.b64encode(wide.getvalue()[:50]).decode()},
        image | {"data": "not base64"},
        {"type": "audio", "mimeType": "audio/wav", "data": "AAAA"},
        {"type": "resource", "resource": {"uri": "a://b", "text": "inside"}},
        {"type": "resource", "resource": {"uri": "a://c", "blob": "aGk=", "mimeType": "text/csv"}},
        {"type": "resource_link", "uri": "a://d", "name": "more"},
        isError=True,
    )
    (media,) = used.media
    assert Image.open(io.BytesIO(used.blobs[media.blob])).width == 2000
    assert used.failed and used.text.count("was left out") == 3
    assert used.text.endswith("[a://b]\ninside\n[a://c]\nhi\n[a link to a://d (more)]")


def test_a_png_with_a_broken_colour_profile_is_sent_without_it():
    Image.new("RGB", (2, 2)).save(file := io.BytesIO(), "PNG")
    sound = file.getvalue()
    broken = sound[:33] + b"\0\0\0\2iCCPxx\0\0\0\0" + sound[33:]
    image = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(broken).decode()}
    assert list(convert(image).blobs.values()) == [sound]


@pytest.mark.parametrize(
    ("text", "data", "expected"),
    [
        ('{"a":  1}', {"a": 1}, '{"a":  1}'),
        ("five", {"result": "five"}, "five"),
        ("Found one.", {"a": "é"}, 'Found one.\n{"a": "é"}'),
    ],
)
def test_structured_content_is_given_once(text, data, expected):
    assert convert({"type": "text", "text": text}, structuredContent=data).text == expected


@pytest.mark.parametrize(
    ("rule", "mode", "read_only", "decision"),
    [
        ("mcp", "manual", False, "allow"),
        ("mcp(docs)", "manual", False, "allow"),
        ("mcp(docs/get_*)", "manual", False, "allow"),
        ("mcp(docs/get_page)", "read-only", True, "allow"),
        ("mcp(docs/get_page)", "read-only", False, "deny"),
        ("mcp(doc)", "accept-edits", False, "ask"),
        ("mcp(docs/get)", "manual", True, "ask"),
        ("mcp(docs/get_pag?)", "read-only", True, "ask"),
        ("extension(docs)", "manual", False, "ask"),
        ("execute", "manual", False, "ask"),
    ],
)
def test_rules_for_plugins(rule, mode, read_only, decision):
    action = Action(tool="t", kind="use", source="mcp(docs/get_page)", read_only=read_only)
    verdict = judge(action, mode, [rule], SCOPE)
    assert verdict.decision == decision
    assert verdict.rules == (("mcp(docs/get_page)",) if decision == "ask" else ())


@pytest.mark.parametrize("tool", ["*", "get*x", "", " "])
def test_a_tool_cannot_name_itself_into_a_wider_rule(tool):
    verdict = judge(Action(tool="t", kind="use", source=f"mcp(docs/{tool})"), "manual", [], SCOPE)
    assert (verdict.decision, verdict.rules) == ("ask", ())
