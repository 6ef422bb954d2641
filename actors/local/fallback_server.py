"""`llama-server` for machines that lack it. This is the same server, from the `xllamacpp` wheel,
with only the flags that Reprise passes."""

import argparse
import os
import signal
import sys
from pathlib import Path

import xllamacpp

from reprise.actors.runtime import processes

_PROMPT_CACHE_MIB = 2048


def main() -> None:
    processes.set_name("reprise-llama")
    parser = argparse.ArgumentParser()
    for flag in ("--model", "--host", "--port", "--ctx-size", "--parallel"):
        parser.add_argument(flag, required=True)
    parser.add_argument("--jinja", action="store_true")
    parser.add_argument("--chat-template-file", type=Path)
    parser.add_argument("--temp", type=float)
    given = parser.parse_args()

    params = xllamacpp.CommonParams()
    params.model.path = given.model
    params.hostnames, params.port = [given.host], int(given.port)
    params.api_keys = [os.environ["LLAMA_API_KEY"]]
    params.n_ctx, params.n_parallel = int(given.ctx_size), int(given.parallel)
    params.use_jinja = given.jinja
    params.cache_ram_mib = _PROMPT_CACHE_MIB
    if given.chat_template_file:
        params.chat_template = given.chat_template_file.read_text("utf-8")
    if given.temp is not None:
        params.sampling.temp = given.temp
    try:
        _server = xllamacpp.Server(params)  # it serves from threads of its own while it is held
    except RuntimeError as error:
        sys.exit(str(error))
    while True:
        signal.pause()


if __name__ == "__main__":
    main()
