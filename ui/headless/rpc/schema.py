"""The protocol's JSON Schema, made from its models."""

import json
from typing import Any, get_args

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, models_json_schema

from reprise.ui.client import VERSION, commands, events, results


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schema() -> dict[str, Any]:
    inputs = list(commands.BY_TYPE.values())
    outputs: list[Any] = [results.Reply, results.Error, *get_args(events.Event)]
    models: list[tuple[Any, JsonSchemaMode]] = [(one, "validation") for one in inputs]
    models += [(one, "serialization") for one in (*outputs, *(one.result for one in inputs))]
    references, found = models_json_schema(list(dict.fromkeys(models)), schema_generator=_Untitled)
    definitions = found["$defs"]
    for command in inputs:
        definition = definitions[references[command, "validation"]["$ref"].rpartition("/")[2]]
        envelope = {
            "type": {"const": command.type, "type": "string"},
            "id": {"anyOf": [{"type": "integer"}, {"type": "string"}, {"type": "null"}]},
        }
        definition["properties"] = envelope | definition["properties"]
        definition["required"] = ["type", *definition.get("required", ())]
        definition["x-result"] = references[command.result, "serialization"]
    for definition in definitions.values():
        definition.pop("title", None)
        if "description" in definition:
            definition["description"] = " ".join(definition["description"].split())
    lines = {
        "Input": {"oneOf": [references[one, "validation"] for one in inputs]},
        "Output": {"oneOf": [references[one, "serialization"] for one in outputs]},
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"Reprise RPC, version {VERSION}",
        "description": "One line in either direction. A command's x-result is its reply's result.",
        "anyOf": [{"$ref": f"#/$defs/{name}"} for name in lines],
        "$defs": lines | definitions,
    }


def schema_text() -> str:
    return json.dumps(schema(), indent=1)
