"""What a model's name stands for, and which files of a repository make up that model."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from reprise.actors.providers.hub import RemoteFile
from reprise.actors.runtime.errors import Refused

_REPOSITORY = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::(\w[\w.-]*))?", re.ASCII)
_SHARD = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)", re.IGNORECASE)
_NOT_A_MODEL = re.compile(r"mmproj|imatrix", re.IGNORECASE)
_QUANTISATION = re.compile(r"(?<![^-._/])(?:[IT]?Q\d\w*|B?FP?(?:16|32)|MXFP4)", re.IGNORECASE)
_PREFERRED = ("Q4_K_M", "Q4_K_S", "Q4_0", "Q5_K_M", "Q6_K", "Q8_0")


@dataclass(frozen=True)
class Repository:
    name: str
    quantisation: str | None = None

    def __str__(self) -> str:
        return f"{self.name}:{self.quantisation}" if self.quantisation else self.name


# Trained to call tools, under Apache-2.0, 2.5 GB, and it answers without thinking aloud first,
# which on a laptop's processor is the difference between seconds and minutes.
DEFAULT = Repository("unsloth/Qwen3-4B-Instruct-2507-GGUF")
FALLBACK = Repository("HuggingFaceTB/SmolLM2-1.7B-Instruct")


def interpret(model: str, folders: Sequence[str]) -> Path | Repository:
    places = [Path(folder, os.path.expanduser(model)) for folder in folders]
    if found := next(filter(os.path.isfile, places), None):
        return found
    named = _REPOSITORY.fullmatch(re.sub(r"^(https://)?(hf|huggingface)\.co/", "", model))
    if named and not named[1].lower().endswith(".gguf"):
        return Repository(named[1], named[2] and named[2].upper())
    if any(map(os.path.isdir, places)):
        raise Refused("usage", f"{model} is a folder: name a GGUF file")
    if model.lower().endswith(".gguf") or model.startswith(("/", ".", "~")):
        raise Refused("usage", f"there is no model file {model}")
    raise Refused("usage", f"{model!r} is neither a GGUF file nor a repository (OWNER/NAME)")


def gguf_files(repository: Repository, files: Sequence[RemoteFile]) -> list[RemoteFile]:
    """The shards of one model, in order; none if the repository has no GGUF."""
    models: dict[str, list[RemoteFile]] = {}
    for file in sorted(files, key=lambda file: file.path):
        if file.path.lower().endswith(".gguf") and not _NOT_A_MODEL.search(file.name):
            models.setdefault(_SHARD.sub("", file.path), []).append(file)
    if not models:
        return []
    by_size = sorted(models, key=lambda path: sum(file.size for file in models[path]))
    for wanted in [repository.quantisation] if repository.quantisation else _PREFERRED:
        for path in by_size:
            if re.search(rf"(^|[-._/]){re.escape(wanted)}($|[-./])", path, re.IGNORECASE):
                return models[path]
    if repository.quantisation:
        offered = {found.upper() for path in models for found in _QUANTISATION.findall(path)}
        choices = ", ".join(sorted(offered or models))
        raise Refused("usage", f"{repository.name} has no {repository.quantisation}: try {choices}")
    return models[by_size[len(by_size) // 2]]


def checkpoint_files(
    repository: Repository, files: Sequence[RemoteFile]
) -> tuple[list[RemoteFile], list[RemoteFile]]:
    """The small files that describe a safetensors model, and its weights."""
    needed = {"config.json", "tokenizer.json"}
    wanted = {*needed, "tokenizer_config.json", "chat_template.jinja"}
    small = [file for file in files if file.path in wanted]
    weights = [file for file in files if re.fullmatch(r"model[\w-]*\.safetensors", file.path)]
    if not weights or not needed <= {file.path for file in small}:
        raise Refused("usage", f"{repository.name} holds no model, as GGUF or as safetensors")
    if repository.quantisation not in (None, "Q8_0"):
        raise Refused("usage", f"{repository.name} has no GGUF files, and converts only to Q8_0")
    return small, weights
