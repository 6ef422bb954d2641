"""Reads the description of a safetensors model, and checks that it can be converted.

Any other kind is refused, since a wrong tokenizer or rotation would load and then write nonsense.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# The steps that split text before byte-pair encoding -> llama.cpp's name for them.
_SPLITTERS = {("Digits", "ByteLevel"): "smollm", ("ByteLevel",): "gpt-2"}
_DIMENSIONS = (
    "vocab_size",
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "max_position_embeddings",
)


class Unsupported(Exception):
    pass


@dataclass(frozen=True)
class Checkpoint:
    sizes: dict[str, int]
    norm_epsilon: float
    rope_base: float
    splitter: str
    tokens: dict[int, str]
    added: dict[int, bool]  # whether each token that was added to the vocabulary is special
    merges: list[str]
    first_token: int | None
    end_token: int | None
    chat_template: str


def describe(folder: Path) -> Checkpoint:
    try:
        return _describe(folder)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Unsupported(f"its description cannot be understood ({error!r})") from None


def _describe(folder: Path) -> Checkpoint:
    config, tokenizer = _load(folder / "config.json"), _load(folder / "tokenizer.json")
    extras = _load(folder / "tokenizer_config.json")
    if config.get("model_type") != "llama":
        raise Unsupported(f"its architecture is {config.get('model_type')}, not llama")
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    if rope.get("rope_type", rope.get("type", "default")) != "default":
        raise Unsupported("it uses scaled rotary embeddings")
    if any(config.get(name) for name in ("quantization_config", "attention_bias", "mlp_bias")):
        raise Unsupported("its weights are quantised or have biases")
    splitting = tokenizer.get("pre_tokenizer") or {}
    steps = tuple(step.get("type") for step in splitting.get("pretokenizers", [splitting]))
    if tokenizer["model"].get("type") != "BPE" or steps not in _SPLITTERS:
        raise Unsupported("its tokenizer is not of the GPT-2 kind")

    sizes = {name: int(config[name]) for name in _DIMENSIONS}
    heads = sizes["num_attention_heads"]
    sizes["num_key_value_heads"] = config.get("num_key_value_heads") or heads
    sizes["head_dim"] = config.get("head_dim") or sizes["hidden_size"] // heads
    added = tokenizer.get("added_tokens", ())
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    merges = tokenizer["model"]["merges"]

    def special(name: str) -> int | None:
        token = extras.get(name)
        found = ids.get(token["content"] if isinstance(token, dict) else token)
        found = config.get(f"{name}_id") if found is None else found
        return found if isinstance(found, int) else None

    template_file = folder / "chat_template.jinja"
    template = extras.get("chat_template")
    if template_file.exists():
        template = template_file.read_text("utf-8")
    return Checkpoint(
        sizes=sizes,
        norm_epsilon=float(config["rms_norm_eps"]),
        rope_base=float(config.get("rope_theta") or rope.get("rope_theta") or 10_000),
        splitter=_SPLITTERS[steps],
        tokens={number: text for text, number in ids.items()},
        added={token["id"]: token["special"] for token in added},
        merges=[merge if isinstance(merge, str) else " ".join(merge) for merge in merges],
        first_token=special("bos_token"),
        end_token=special("eos_token"),
        chat_template=template if isinstance(template, str) else "",
    )


def _load(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else {}
