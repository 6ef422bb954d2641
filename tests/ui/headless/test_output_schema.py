"""`--output-schema`: the answer is JSON that fits the schema, or the run fails."""

import json

import pytest

from reprise.actors.text.json_answers import checked_schema, json_text, problems
from tests.support.script import Reply, call

SCHEMA = {
    "type": "object",
    "properties": {"n": {"$ref": "#/$defs/count"}},
    "required": ["n"],
    "$defs": {"count": {"type": "integer"}},
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_schema_is_read_however_it_was_saved(encoding):
    assert json.loads(checked_schema(json.dumps(SCHEMA).encode(encoding))) == SCHEMA


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("{", "line 1"),
        ("[]", "JSON object"),
        ('{"type": "text"}', r"at \$.type"),
        ('{"items": {"$ref": "http://127.0.0.1:9/a.json"}}', "a.json is not in the file"),
        ('{"name": "n", "schema": {"type": "object"}}', "anything would fit"),
        (r'{"pattern": "\\p{L}"}', "Python cannot read the pattern: bad escape"),
        ('{"$ref": "#/$defs/gone"}', "gone is not in the file"),
        pytest.param("[" * 100_000, "too deeply", id="deep"),
    ],
)
def test_a_bad_schema_says_why(text, why):
    with pytest.raises(ValueError, match=why):
        checked_schema(text.encode())


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        ('Here:\r\n```json\r\n{"n": 1}\r\n```', None),
        ('{"n": 1, "code": "```\\nx\\n```"}', None),
        ('{"n": "1"}', "at $.n, '1' is not of type 'integer'"),
        ('{"n": 1, "x": NaN}', "NaN is not JSON"),
        ('{"n": "1", "n": 1}', "the key 'n' is repeated"),
        ('{"n": 1} is the answer', "Extra data"),
    ],
)
def test_an_answer_is_checked(answer, problem):
    found = problems(json.dumps(SCHEMA), answer)
    assert problem in found[0] if problem else not found


def test_what_a_terminal_would_act_on_is_escaped_and_keeps_its_value():
    value = "é \x1b[2J \x9b \u202e"
    text = json_text(f'"{value}"')
    assert text.isprintable() and json.loads(text) == value


@pytest.mark.thorough
def test_only_the_last_checked_answer_is_printed(reprise, model):
    (reprise.folder / "schema.json").write_text(json.dumps(SCHEMA))
    flags = ("-p", "--yolo", "--output-schema", "schema.json")
    job = call("execute", command="until [ -e go ]; do sleep 0.05; done", background=True)
    model.say(job, "One", lambda _: (reprise.folder / "go").touch() or '{"n": 1}')
    model.otherwise = '```json\n{"n": 2}\n```'
    assert reprise.run(*flags, "count").stdout == '{"n": 2}\n'
    assert "#/$defs/count" in model.requests[0].last
    assert "does not fit the schema" in model.requests[2].last

    model.say(Reply('{"n": 1}', finish="length"))
    events = map(json.loads, reprise.run(*flags, "--mode", "json", "count").stdout.splitlines())
    assert [one["text"] for one in events if one["type"] == "turn_ended"] == ['{"n": 2}']
    assert "it was cut off" in model.requests[-1].last

    model.say('{"n": 1}', *['{"n": "two"}'] * 3)
    failed = reprise.run(*flags, "--until", "false", "count", status=1)
    assert failed.stdout == "" and "after 3 tries: at $.n" in failed.stderr
    assert reprise.run(*flags, "/session", status=1).stdout == ""
    assert "needs --print" in reprise.run("--output-schema", "schema.json", status=2).stderr
    assert "gone.json" in reprise.run("-p", "--output-schema", "gone.json", "x", status=2).stderr
