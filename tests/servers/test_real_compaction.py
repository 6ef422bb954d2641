"""A conversation that outgrows a real server's window, summarised by a real model."""

from contextlib import contextmanager

import pytest

from tests.servers import programs
from tests.support.ports import free_port

pytestmark = [pytest.mark.servers, pytest.mark.slow, pytest.mark.timeout(900)]

PARTS = ["parser", "cache", "scheduler", "exporter", "mailer", "indexer", "router", "logger"]


@contextmanager
def llama_server(model, folder):
    """With penalties: sampled greedily, so small a model repeats itself and never ends."""
    port = free_port()
    command = [programs.find("llama-server"), "--model", model, "--host", "127.0.0.1"]
    command += ["--port", port, "--ctx-size", programs.WINDOW, "--parallel", 1, "--threads", 1]
    command += ["--jinja", "--chat-template-file", programs.TOOLS_TEMPLATE, "--temp", 0]
    command += ["--repeat-penalty", 1.15, "--dry-multiplier", 0.8]
    with programs._running(command, folder, {}, f"http://127.0.0.1:{port}/health"):
        yield f"http://127.0.0.1:{port}/v1"


def report(part):
    return " ".join(
        f"On day {day} we looked at the {part}, found {day + 2} slow tests, and mended one of them."
        for day in range(1, 12)
    )


def test_a_conversation_larger_than_the_window_goes_on(reprise, model, small_model, tmp_path):
    """The scripted model writes the history, which would take this one minutes."""
    model.say("Noted.", *map(report, PARTS))
    lines = [
        "The project is called Juniper.",
        *(f"Tell me about the {part}." for part in PARTS),
    ]
    scripted = {"REPRISE_BASE_URL": model.url, "REPRISE_MODEL": "scripted"}
    reprise.run("--line", input="\n".join(lines), env=scripted)

    reprise.configure("auto_title = false\nmax_output_tokens = 500\n")
    with llama_server(small_model, tmp_path) as url:
        real = {"REPRISE_BASE_URL": url, "REPRISE_MODEL": "small"}
        asking = reprise.start("-p", "-c", "What is the capital of France?", env=real)
        answer, complaints = asking.communicate(timeout=800)
    assert b"Paris" in answer, complaints

    (record,) = reprise.entries("compaction")
    counted = reprise.entries("assistant")[-1]["usage"]["input_tokens"]
    assert record["tokens_before"] > programs.WINDOW > counted
    assert abs(record["tokens_after"] - counted) < counted * 0.3
    assert len(record["spans"]) > 1
    assert record["spent"]["requests"] > len(record["spans"])
    assert record["spent"]["unreported"] == 0
    assert record["carried"]["words"][0] == lines[0]
    assert "exceeds the available context" not in (tmp_path / "log").read_text()
