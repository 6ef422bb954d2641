"""The two sources of embeddings: an ONNX model on this machine, and an endpoint."""

import json
import math
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from typing import Any, Protocol

import trio

from reprise.actors.providers.failures import AttemptError
from reprise.actors.providers.hub import Hub
from reprise.actors.providers.retries import reason
from reprise.actors.providers.transport import Transport
from reprise.actors.recall.vectors import unit
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import lock
from reprise.actors.settings.endpoint import resolve
from reprise.actors.settings.schema import (
    DEFAULT_RECALL_MODEL,
    KEY_SOURCES,
    SessionRecall,
    Settings,
)
from reprise.actors.text.safe_text import one_line

_WEIGHTS = ("model_quantized.onnx", "model.onnx")  # the first that there is
_TOKENIZER = "tokenizer.json"
_MAX_TOKENS = 256
_ANSWER_WITHIN_S = 120.0


class Embedder(Protocol):
    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        """Vectors of length 1. Raises `Refused`."""


async def load(settings: SessionRecall, home: Path, environment: Mapping[str, str]) -> Embedder:
    if settings.base_url:
        return RemoteEmbedder(settings, environment)
    model = settings.model or DEFAULT_RECALL_MODEL
    if model.startswith(("/", "~", ".")):
        folder = home / os.path.expanduser(model)
    else:
        folder = await _fetched(model, home / "models", environment)
    return await trio.to_thread.run_sync(OnnxEmbedder, folder, abandon_on_cancel=True)


class OnnxEmbedder:
    """A sentence transformer, pooled by the mean of its tokens."""

    def __init__(self, folder: Path) -> None:
        if (weights := _weights_in(folder)) is None:
            raise Refused("missing", f"{folder} needs {_TOKENIZER} and {' or '.join(_WEIGHTS)}")
        os.environ |= {"TOKENIZERS_PARALLELISM": "false", "OPENBLAS_NUM_THREADS": "1"}
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        try:
            import onnxruntime
            import tokenizers

            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = options.inter_op_num_threads = 1
            options.enable_cpu_mem_arena = False  # it would keep its largest size for good
            options.log_severity_level = 4
            self._session = onnxruntime.InferenceSession(
                str(weights), options, providers=["CPUExecutionProvider"]
            )
            self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / _TOKENIZER))
        except Exception as error:  # neither library has a base class of its own
            raise Refused("damaged", f"cannot load {folder}: {one_line(str(error), 200)}") from None
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        # One at a time: a quantized model's result depends on what else is in the batch.
        run = trio.to_thread.run_sync
        return [await run(self._one, text, abandon_on_cancel=True) for text in texts]

    def _one(self, text: str) -> list[float]:
        import numpy

        ids = numpy.array([self._tokenizer.encode(text).ids], "int64")
        available = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        try:
            inputs = {one.name: available[one.name] for one in self._session.get_inputs()}
            output = self._session.run(None, inputs)[0][0]
        except Exception as error:
            raise Refused("invalid", f"the model failed: {one_line(repr(error), 200)}") from None
        return _checked((output.mean(axis=0) if output.ndim == 2 else output).tolist())


class RemoteEmbedder:
    """`/v1/embeddings`, as OpenAI, Ollama, llama-server and most others serve it."""

    def __init__(self, settings: SessionRecall, environment: Mapping[str, str]) -> None:
        if not settings.model:
            raise Refused("usage", "retrieval.session_recall has a base_url, but no model")
        server = settings.model_dump(include={"base_url", "headers", *KEY_SOURCES})
        endpoint = resolve(Settings(api="chat", **server), environment)
        assert endpoint is not None
        self._model = settings.model
        self._transport = Transport(endpoint, environment)

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        address = self._transport.address
        body = json.dumps({"model": self._model, "input": list(texts)}).encode()
        try:
            with trio.fail_after(_ANSWER_WITHIN_S):
                url = address.url(f"{address.bases[0]}/embeddings")
                reply = await self._transport.fetch(url, body)
            rows = sorted(reply["data"], key=lambda row: row.get("index", 0))
            return [_checked(row["embedding"]) for row, _ in zip(rows, texts, strict=True)]
        except AttemptError as failure:
            said = reason(failure, self._transport.secrets)
            raise Refused("missing", f"{address.name}: {said}") from None
        except trio.TooSlowError:
            raise Refused("missing", f"{address.name} does not answer") from None
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
            raise Refused("invalid", f"{address.name} does not answer with embeddings") from None


def _checked(vector: Any) -> list[float]:
    if not (isinstance(vector, list) and vector and all(map(math.isfinite, vector))):
        raise Refused("invalid", "the model's output is not a vector of numbers")
    return unit(vector)


def _weights_in(folder: Path) -> Path | None:
    places = (place / name for name in _WEIGHTS for place in (folder, folder / "onnx"))
    has_tokenizer = os.path.isfile(folder / _TOKENIZER)
    return next(filter(os.path.isfile, places), None) if has_tokenizer else None


async def _fetched(repository: str, models: Path, environment: Mapping[str, str]) -> Path:
    """Download a model, unless it is here already, and return its folder."""
    folder = models / f"{repository.replace('/', '--')}--onnx"
    if _weights_in(folder):
        return folder
    async with aclosing(Hub(environment)) as hub:
        files = {file.path: file for file in await hub.files(repository)}
        paths = (prefix + name for name in _WEIGHTS for prefix in ("onnx/", ""))
        weights = next(filter(files.__contains__, paths), None)
        if weights is None or _TOKENIZER not in files:
            raise Refused("usage", f"{repository} has no ONNX model with a {_TOKENIZER}")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            async with exclusively(folder / "lock"):
                for path in (_TOKENIZER, weights):
                    await hub.download(repository, files[path], folder, lambda _: None)
        except OSError as error:
            raise Refused("unwritable", f"cannot save in {folder}: {error.strerror}") from None
    return folder


@asynccontextmanager
async def exclusively(path: Path) -> AsyncIterator[None]:
    """Take turns with the recall actors of other terminals."""
    try:
        file = path.open("a")
    except OSError as error:
        raise Refused("unwritable", f"cannot write {path}: {error.strerror}") from None
    with file:
        await lock(file)
        yield
