"""Reading a call's arguments by its tool's JSON Schema, which may come from any MCP server.

Nothing here validates. Where a schema does not settle a question, the value is left as it is, for
the tool to judge.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from reprise.actors.text.safe_text import clean_json, is_deeper, one_line

_MAX_DEPTH = 30  # of the walk, and of what is unpacked: together they stay within what can be saved
_MAX_STEPS = 400  # in following the references and unions of one place in a schema
_MAX_NAMED = 10
_TYPES = {
    type(None): "null",
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
_ANY_TYPE = frozenset(_TYPES.values())
_MAY_ADD_NAMES = (
    *("additionalProperties", "unevaluatedProperties", "patternProperties", "propertyNames"),
    *("dependentSchemas", "dependencies", "if"),
)


@dataclass(frozen=True)
class _Shape:
    """One of the forms that a schema allows. By default it allows anything."""

    types: frozenset[str] = _ANY_TYPE
    properties: dict[str, Any] | None = None
    required: frozenset[str] = frozenset()
    is_open: bool = False  # it says that there may be more names than `properties` has
    rest: Any = field(default_factory=dict)  # the schema of those others
    items: Any = field(default_factory=dict)

    def joined(self, other: "_Shape") -> "_Shape":
        named = self.properties is not None or other.properties is not None
        properties = dict(self.properties or {})
        for name, one in (other.properties or {}).items():
            properties[name] = {"allOf": [properties[name], one]} if name in properties else one
        return _Shape(
            self.types & other.types,
            properties if named else None,
            self.required | other.required,
            self.is_open or other.is_open,
            self.rest or other.rest,
            self.items or other.items,
        )


class _Unsettled(Exception):
    """The schema is too involved to follow, or refers to something that it does not hold."""


class Schema:
    """A tool's schema. It takes any JSON value as a schema or as arguments, and never raises."""

    def __init__(self, root: dict[str, Any]) -> None:
        self._root = root
        self._steps = 0

    def unpacked(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """JSON in a string is parsed where no string is allowed. A null is left out where it can
        only mean that the argument was not given."""
        result: dict[str, Any] = self._unpack(arguments, self._root, 0)
        return result

    def unknown(self, arguments: dict[str, Any]) -> list[str]:
        """Sentences on each object that has names for which the schema has no place."""
        return list(dict.fromkeys(self._unknown(arguments, self._root, "", 0)))[:_MAX_NAMED]

    def _unpack(self, value: Any, schema: Any, depth: int) -> Any:
        shapes = self._shapes(schema)
        if depth > _MAX_DEPTH:
            return value
        if isinstance(value, str) and not _fitting(shapes, value):
            parsed = _parsed(value)
            value = parsed if _fitting(shapes, parsed) else value
        shapes = _fitting(shapes, value)
        if isinstance(value, list) and shapes:
            items = {"anyOf": [shape.items for shape in shapes]}
            return [self._unpack(one, items, depth + 1) for one in value]
        if isinstance(value, dict) and shapes:
            return {
                name: self._unpack(one, _schema_of(name, shapes, depth), depth + 1)
                for name, one in value.items()
                if one is not None or self._takes_null(name, shapes, depth)
            }
        return value

    def _takes_null(self, name: str, shapes: list[_Shape], depth: int) -> bool:
        is_required = any(name in shape.required for shape in shapes)
        return is_required or bool(_fitting(self._shapes(_schema_of(name, shapes, depth)), None))

    def _unknown(self, value: Any, schema: Any, where: str, depth: int) -> Iterator[str]:
        if not isinstance(value, list | dict) or depth > _MAX_DEPTH:
            return
        if not (shapes := _fitting(self._shapes(schema), value)):
            return
        if isinstance(value, list):
            items = {"anyOf": [shape.items for shape in shapes]}
            for one in value:
                yield from self._unknown(one, items, f"{where}[]", depth + 1)
            return
        strange = []
        for name, one in value.items():
            inner = _schema_of(name, shapes, depth)
            if inner["anyOf"]:
                yield from self._unknown(one, inner, f"{where}.{name}".lstrip("."), depth + 1)
            else:
                strange.append(repr(one_line(name, 60)))
        if strange:
            known = dict.fromkeys(name for shape in shapes for name in shape.properties or ())
            names, taken = ", ".join(strange[:_MAX_NAMED]), ", ".join(known) or "nothing"
            yield f"{where or 'This tool'} has no {names}. It takes {taken}."
            needed = frozenset.intersection(*(shape.required for shape in shapes)) - value.keys()
            yield from (f"{name}: Field required." for name in sorted(needed))

    def _shapes(self, schema: Any) -> list[_Shape]:
        self._steps = 0
        try:
            return self._expanded(schema, 0)
        except _Unsettled:
            return [_Shape()]

    def _expanded(self, schema: Any, depth: int) -> list[_Shape]:
        if not isinstance(schema, dict):
            return [_Shape()]
        shapes = [_own_shape(schema)]
        # Each of these is a choice of schemas, and one from every choice must hold.
        choices = [[part] for part in _listed(schema.get("allOf"))]
        choices += (_listed(schema[key]) for key in ("anyOf", "oneOf") if key in schema)
        choices += [[self._target(schema["$ref"])]] if "$ref" in schema else []
        for choice in choices:
            self._steps += len(choice)
            if self._steps > _MAX_STEPS or depth > _MAX_DEPTH:
                raise _Unsettled
            others = [shape for one in choice for shape in self._expanded(one, depth + 1)]
            if len(shapes) * len(others) > _MAX_STEPS:
                raise _Unsettled
            shapes = [shape.joined(other) for shape in shapes for other in others]
        return shapes

    def _target(self, reference: Any) -> Any:
        first, *keys = str(reference).split("/")
        found: Any = self._root if first == "#" else None
        for key in keys:
            name = key.replace("~1", "/").replace("~0", "~")
            found = found.get(name) if isinstance(found, dict) else None
        if found is None:
            raise _Unsettled
        return found


def _own_shape(schema: dict[str, Any]) -> _Shape:
    """What a schema says by itself, without its references and unions."""
    kind = schema.get("type")
    stated = [kind] if isinstance(kind, str) else _listed(kind)
    values = [schema["const"]] if "const" in schema else _listed(schema.get("enum"))
    types = {"number" if one == "integer" else str(one) for one in stated}
    types = types or {_TYPES[type(one)] for one in values} or set(_ANY_TYPE)
    required = frozenset(map(str, _listed(schema.get("required"))))
    properties = schema.get("properties")
    return _Shape(
        types=frozenset(types | {"null"} if schema.get("nullable") else types),
        properties=properties if isinstance(properties, dict) else None,
        required=required,
        is_open=any(schema.get(key, False) is not False for key in _MAY_ADD_NAMES),
        rest={} if "patternProperties" in schema else schema.get("additionalProperties") or {},
        items={} if "prefixItems" in schema else schema.get("items") or {},
    )


def _schema_of(name: str, shapes: list[_Shape], depth: int) -> dict[str, list[Any]]:
    """What the value under `name` may be: nothing, if no shape has a place for it.

    JSON Schema allows unlisted names unless it says otherwise, but most servers then drop them
    without a word. So a list of names counts as complete, unless the schema says that it is not.
    An empty list inside the arguments is the usual way to write "any object".
    """
    allowed = []
    for shape in shapes:
        is_free = shape.properties is None or (depth > 0 and not shape.properties)
        if name in (shape.properties or ()):
            allowed.append((shape.properties or {})[name])
        elif shape.is_open or is_free or name in shape.required:
            allowed.append(shape.rest)
    return {"anyOf": allowed}


def _fitting(shapes: list[_Shape], value: Any) -> list[_Shape]:
    return [shape for shape in shapes if _TYPES[type(value)] in shape.types]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _parsed(text: str) -> Any:
    """The text itself, unless it is JSON that can be saved."""
    try:
        value = json.loads(text.lower() if text in ("True", "False") else text, strict=False)
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        return text
    return text if is_deeper(value, _MAX_DEPTH) else clean_json(value)
