"""Tool calls that a model wrote as text, and its server did not pick out.

Such a call is run if it can be read exactly and ends the answer. Otherwise it goes back to the
model, to be made properly. Markup that is quoted, as code or in a block quote, is only text.
"""

import itertools
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from reprise.actors.protocol.content import ToolSpec
from reprise.actors.providers.draft import AnswerDraft, arguments_text
from reprise.actors.providers.lenient_json import Json, at, objects_at, parse, text_at

SENT_BACK = (
    "The call was not run: it was written as text, in a form that could not be read. Make it "
    "again through the tool-calling interface. If you meant only to show it, explain it in words "
    "and put it in a code block."
)

_MOST_CANDIDATES = 1000  # each may cost a pass over the text
_NAME = r"[\w.:-]+"
_VENDOR = r"(?:\w+:|｜+DSML｜+ ?)?"  # the prefix that some models give their tags
_NAMED_JSON = r'(?:\[\s*)?\{\s*"(?:name|type|function|tool|id|arguments|parameters)"\s*:'
# Tags that stand around calls, and say nothing themselves.
_WRAPPER = (
    rf"</?{_VENDOR}(?:tool_calls?|function_calls?|tools)>"
    r"|\[TOOL_CALLS\]|<\|(?:python_tag|eom_id|eot_id)\|>"
)
_WRAPPERS = re.compile(rf"(?:\s*(?:{_WRAPPER}))*\s*")
_START = re.compile(
    rf"(?:(?:{_WRAPPER})\s*){{0,3}}(?:<{_VENDOR}function={_NAME}>|<{_VENDOR}invoke name=)"
    rf"|(?:{_WRAPPER})\s*(?:{_NAMED_JSON}|{_NAME}\s*(?:<arg_key>|\[ARGS\]|[{{(]|</tool_call>))"
    rf"|^ ?(?:{_NAMED_JSON}|<tool_call>\s*(?:[\[{{]|\Z))"
    # The special tokens of DeepSeek, Kimi, Gemma and gpt-oss, which are never read.
    r"|<[|｜]tool[_▁]calls?(?:[_▁](?:section_)?begin[|｜])?>|\bto=functions\.",
    re.MULTILINE,
)
# For each form of tags: how a call opens, one argument of it, and how it closes.
_TAGGED = [
    tuple(re.compile(pattern, re.DOTALL) for pattern in form)
    for form in (
        (  # Qwen
            rf"<{_VENDOR}function=({_NAME})>",
            rf"\s*<{_VENDOR}parameter=({_NAME})>\n?(.*?)\n?</{_VENDOR}parameter>",
            rf"\s*</{_VENDOR}function>",
        ),
        (  # Claude, MiniMax and DeepSeek
            rf'<{_VENDOR}invoke name="({_NAME})">',
            rf'\s*<{_VENDOR}parameter name="({_NAME})"[^<>]*>(.*?)</{_VENDOR}parameter>',
            rf"\s*</{_VENDOR}invoke>",
        ),
        (  # GLM
            rf"({_NAME})",
            rf"\s*<arg_key>({_NAME})</arg_key>\s*<arg_value>(.*?)</arg_value>",
            r"\s*</tool_call>",
        ),
    )
]
_ANOTHER_ARGUMENT = re.compile(rf"<{_VENDOR}parameter[= ]|<arg_key>")
_BEFORE_JSON = re.compile(rf"(?:<function=({_NAME})>|({_NAME})(?:\[ARGS\])?)?\s*(?=[\[{{])")
_AFTER_JSON = re.compile(r"(?:\s*</function>)?")
_INLINE_CODE = re.compile(r"(?<!`)(`+)(?!`)[^\n]+?(?<!`)\1(?!`)")
_SOLE_FENCE = re.compile(r"\s*```(?:json|tool_c\w+)?\n(.*)\n```\s*", re.DOTALL)
_PYTHON_CALL = re.compile(r"\s*\[?(\w+)\(\s*\w+\s*=.*\)\]?\s*", re.DOTALL)

_Call = tuple[str, str]  # a tool's name, and its arguments as JSON
_Schemas = Mapping[str, Json]


def lift_calls(draft: AnswerDraft, tools: Sequence[ToolSpec]) -> None:
    """Turn the calls that are written in an answer's text into calls of the draft."""
    parts = [part for part in draft.parts if part.kind == "call" or part.text.strip()]
    if not tools or not parts or any(part.kind == "call" for part in parts):
        return
    schemas = {tool.name: tool.parameters for tool in tools}
    part = next((part for part in reversed(parts) if part.kind == "text"), parts[-1])
    text = part.text
    start = _first_start(text, schemas)
    if start is None:
        if _is_only_a_call(text, schemas):
            _send_back(draft, _tool_named(text, schemas))
        return
    is_tagged = text[start:].lstrip()[0] == "<" or text.startswith("[TOOL_CALLS]", start)
    lead = text[:start].rpartition("\n")[2].strip()
    # Bare JSON after a sentence, or tags within one, may be an example.
    is_meant = lead[-1:] in ("", ".", "!", "。") if is_tagged else not text[:start].strip()
    is_whole = part.kind == "text" and draft.ending == "done"
    calls = _read(text, start, schemas) if is_meant and is_whole else None
    if not calls:
        _send_back(draft, _tool_named(text[start:], schemas))
        return
    part.pieces, part.half = [text[:start].rstrip()], ""
    for name, arguments in calls:
        lifted = draft.begin("call")
        lifted.name = name
        draft.write(lifted, arguments)


def _send_back(draft: AnswerDraft, name: str) -> None:
    call = draft.begin("call")
    call.name, call.problem = name, SENT_BACK


def _first_start(text: str, schemas: _Schemas) -> int | None:
    """Where the first call begins that is not quoted."""
    if not _START.search(text):
        return None
    for found in itertools.islice(_START.finditer(_without_quotations(text)), _MOST_CANDIDATES):
        start = found.start()
        if re.match(rf" ?{_NAMED_JSON}", found[0]):
            if (read := _read_json(text, start, bare=True)) and read[0][0][0] in schemas:
                return start
            continue
        opens_line = text[max(0, start - 2) : start].strip(" ")[-1:] in ("", "\n")
        name_ends = found.end() + (0 if "function=" in found[0] else 80)
        if opens_line or _tool_named(text[start:name_ends], schemas):
            return start
    return None


def _without_quotations(text: str) -> str:
    """`text` at the same length, with code and block quotes masked."""
    from markdown_it import MarkdownIt

    lines = text.split("\n")
    parser = MarkdownIt("commonmark", {"html": False}).disable("inline")
    for token in parser.parse(text.replace("\r", " ")):
        if token.type in ("fence", "code_block", "blockquote_open") and token.map:
            for number in range(*token.map):
                lines[number] = "#" * len(lines[number])
    return _INLINE_CODE.sub(lambda code: "#" * len(code[0]), "\n".join(lines))


def _is_only_a_call(text: str, schemas: _Schemas) -> bool:
    """Whether the whole answer is a call in Python's syntax, or one as JSON in a code block."""
    if fenced := _SOLE_FENCE.fullmatch(text):
        read = _read_json(fenced[1], 0, bare=True)
        return read is not None and read[0][0][0] in schemas
    called = _PYTHON_CALL.fullmatch(text)
    return called is not None and called[1] in schemas


def _tool_named(markup: str, schemas: _Schemas) -> str:
    return next((word for word in re.findall(r"[\w-]+", markup[:200]) if word in schemas), "")


def _read(text: str, position: int, schemas: _Schemas) -> list[_Call] | None:
    """The calls that fill the rest of `text`, or None if anything else is there."""
    calls: list[_Call] = []
    while (position := _end(_WRAPPERS, text, position)) < len(text):
        read = _read_tags(text, position, schemas) or _read_json(text, position)
        if read is None:
            return None
        calls += read[0]
        position = read[1]
    return calls


def _read_tags(text: str, start: int, schemas: _Schemas) -> tuple[list[_Call], int] | None:
    for opening, argument, closing in _TAGGED:
        if not (opened := opening.match(text, start)):
            continue
        name, position = opened[1], opened.end()
        arguments: Json = {}
        while given := argument.match(text, position):
            key, value = given.groups()
            if key in arguments or _ANOTHER_ARGUMENT.search(value):  # a closing tag is missing
                return None
            arguments[key] = _typed(value, at(schemas.get(name), "properties", key))
            position = given.end()
        if closed := closing.match(text, position):
            return [(name, json.dumps(arguments))], closed.end()
    return None


def _typed(value: str, schema: Any) -> Any:
    """Tags hold only text, so the tool's schema says whether `1` is a number or a string."""
    choices = [schema, *objects_at(schema, "anyOf"), *objects_at(schema, "oneOf")]
    types = " ".join(str(at(choice, "type") or "") for choice in choices)
    if "string" in types or not types.strip():
        return value
    literal = value.strip()
    literal = {"True": "true", "False": "false", "None": "null"}.get(literal, literal)
    parsed = parse(literal)
    return value if parsed is None and literal != "null" else parsed


def _read_json(text: str, start: int, *, bare: bool = False) -> tuple[list[_Call], int] | None:
    """A name and its arguments, or objects that hold both. With `bare`, no tag says that this is
    a call, so the arguments must be there."""
    before = _BEFORE_JSON.match(text, start)
    if before is None:
        return None
    try:
        value, end = json.JSONDecoder(strict=False).raw_decode(text, before.end())
    except (ValueError, RecursionError):
        return None
    end = _end(_AFTER_JSON, text, end)
    if name := before[1] or before[2]:
        return [(name, json.dumps(value))], end
    calls = []
    for one in value if isinstance(value, list) else [value]:
        call = at(one, "function") or one
        if not text_at(call, "name"):
            return None
        keys = [key for key in call if key not in ("name", "type", "id")]
        if keys not in (["arguments"], ["parameters"], ["args"], ["input"]) and (keys or bare):
            return None
        calls.append((call["name"], arguments_text(call[keys[0]] if keys else None)))
    return (calls, end) if calls else None


def _end(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    return found.end() if found else position
