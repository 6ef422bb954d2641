"""Answers that must be JSON of a given schema. No reference in a schema is ever fetched."""

import json
import re
from collections import Counter
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from reprise.actors.text.safe_text import one_line

_FENCED = re.compile(r"^```\w*\s*\n(.*)\n```\s*$", re.DOTALL | re.MULTILINE)
_MOST_PROBLEMS = 10


def checked_schema(data: bytes) -> str:
    """The schema as compact JSON. Raises `ValueError` to say what is wrong with it."""
    try:
        schema = json.loads(data, parse_constant=_no_constant)
        if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
            raise ValueError("a schema is a JSON object, and its `$schema` is text")
        validator = validator_for(schema, Draft202012Validator)
        validator.check_schema(schema)
        if schema and not schema.keys() & validator.VALIDATORS:  # an example, or an API's wrapper
            raise ValueError("it has no keyword such as `type` at its top, so anything would fit")
        root = Resource.from_contents(schema, DRAFT202012)
        _follow_references(root, Registry().resolver_with_root(root))
    except SchemaError as error:
        is_pattern = isinstance(error.cause, re.error)
        why = f"Python cannot read the pattern: {error.cause}" if is_pattern else error.message
        raise ValueError(f"at {error.json_path}, {why}") from None
    except Unresolvable as error:
        raise ValueError(f"the reference {error.ref} is not in the file") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return json.dumps(schema, ensure_ascii=False)


def json_text(answer: str) -> str:
    """The answer without its code fence, and with what a terminal would act on escaped."""
    text = (fenced[1] if (fenced := _FENCED.search(answer)) else answer).strip()
    return "".join(
        one if one.isprintable() or one in "\n\t" else json.dumps(one)[1:-1]
        for one in text.replace("\r\n", "\n")
    )


def problems(schema: str, answer: str) -> list[str]:
    """Why the answer's `json_text` does not fit a schema that `checked_schema` returned."""
    rules = json.loads(schema)
    validator = validator_for(rules, Draft202012Validator)(rules, registry=Registry())
    try:
        value = json.loads(
            json_text(answer), parse_constant=_no_constant, object_pairs_hook=_object
        )
        errors = [best_match([error]) for error in validator.iter_errors(value)]
    except (ValueError, RecursionError, Unresolvable) as error:
        return [f"it cannot be read as JSON and checked: {error}"]
    return [one_line(f"at {one.json_path}, {one.message}", 400) for one in errors[:_MOST_PROBLEMS]]


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Only the last value of a repeated key would be checked, but all would be printed."""
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key {one_line(key, 80)!r} is repeated")
    return dict(pairs)


def _follow_references(resource: Resource[Any], resolver: Any) -> None:
    if isinstance(resource.contents, dict) and "$ref" in resource.contents:
        resolver.lookup(resource.contents["$ref"])
    for part in resource.subresources():
        _follow_references(part, resolver.in_subresource(part))
