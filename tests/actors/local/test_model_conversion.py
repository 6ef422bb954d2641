import json
import os
import struct

import gguf
import numpy
import pytest
import trio

from reprise.actors.local.children import ProcessLauncher
from reprise.actors.local.header import GgufHeader, read_header
from reprise.actors.local.library import ModelLibrary
from reprise.actors.local.sources import Repository
from reprise.actors.local.status import PreparationStatus
from reprise.actors.runtime.errors import Refused

CONFIG = {
    "model_type": "llama",
    "vocab_size": 5,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "max_position_embeddings": 2048,
    "rms_norm_eps": 1e-5,
}
TOKENIZER = {
    "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]},
    "pre_tokenizer": {"type": "ByteLevel"},
    "added_tokens": [{"id": 3, "content": "<end>", "special": True}],
}
ROWS = numpy.arange(8, dtype="<f4").repeat(32).reshape(8, 32)  # each holds its own number


def safetensors(tensors):
    index, data = {"__metadata__": {"format": "pt"}}, b""
    for name, (dtype, values) in tensors.items():
        offsets = [len(data), len(data) + values.nbytes]
        index[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": offsets}
        data += values.tobytes()
    text = json.dumps(index).encode()
    return struct.pack("<Q", len(text)) + text + data


def checkpoint(config=CONFIG, tokenizer=TOKENIZER):
    brain_floats = (ROWS.view("<u4") >> 16).astype("<u2")
    first = {"model.layers.0.self_attn.k_proj.weight": ("BF16", brain_floats)}
    second = {
        "model.layers.0.self_attn.v_proj.weight": ("F16", ROWS.astype("<f2")),
        "model.norm.weight": ("F32", ROWS[3]),
    }
    return {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "tokenizer_config.json": b'{"eos_token": "<end>", "chat_template": "words"}',
        "model-00001-of-00002.safetensors": safetensors(first),
        "model-00002-of-00002.safetensors": safetensors(second),
    }


async def obtain(hub, folder, files):
    hub.repositories["maker/model"] = files
    async with trio.open_nursery() as nursery:
        children = ProcessLauncher(nursery, folder, {"HF_ENDPOINT": hub.url, "PATH": os.defpath})
        try:
            return await ModelLibrary(folder, children, PreparationStatus()).obtain(
                Repository("maker/model")
            )
        except Refused as refusal:
            return refusal.text


async def test_safetensors_become_a_gguf_and_are_not_kept(hub, tmp_path):
    path = await obtain(hub, tmp_path, checkpoint())

    assert {one.name for one in path.parent.iterdir()} == {"model-Q8_0.gguf", "lock", "ready"}
    assert read_header(path) == GgufHeader(2048, "words")
    reader = gguf.GGUFReader(path)
    tensors = {one.name: gguf.dequantize(one.data, one.tensor_type) for one in reader.tensors}
    assert tensors["blk.0.attn_k.weight"][:, 0].round().tolist() == [0, 2, 1, 3, 4, 6, 5, 7]
    assert tensors["blk.0.attn_v.weight"].round().tolist() == ROWS.tolist()
    assert tensors["output_norm.weight"].tolist() == [3] * 32
    wanted = {
        "tokens": ["a", "b", "ab", "<end>", "[PAD4]"],
        "token_type": [1, 1, 1, 3, 5],
        "merges": ["a b"],
        "eos_token_id": 3,
    }
    assert {name: reader.fields[f"tokenizer.ggml.{name}"].contents() for name in wanted} == wanted


async def test_weights_that_cannot_be_read_leave_no_model(hub, tmp_path):
    files = checkpoint() | {"model.safetensors": safetensors({"wings.weight": ("F32", ROWS)})}
    refusal = await obtain(hub, tmp_path, files)
    assert refusal == "cannot convert maker/model: llama has no tensor wings.weight of type F32"
    assert not list(tmp_path.glob("*/*.gguf*"))


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (checkpoint(CONFIG | {"model_type": "qwen3"}), "its architecture is qwen3"),
        (checkpoint(CONFIG | {"rope_scaling": {"rope_type": "llama3"}}), "scaled rotary"),
        (checkpoint(tokenizer=TOKENIZER | {"pre_tokenizer": None}), "its tokenizer"),
        (checkpoint() | {"config.json": b"<html>"}, "cannot be understood"),
    ],
)
async def test_other_models_are_refused_before_the_weights_are_fetched(
    hub, tmp_path, files, reason
):
    assert reason in await obtain(hub, tmp_path, files)
    assert all(path.endswith(".json") for path, _ in hub.downloads)
