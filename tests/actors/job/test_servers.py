"""Which listening commands count as servers."""

import subprocess
import sys

import pytest

from reprise.actors.job import servers
from reprise.actors.runtime import processes


@pytest.mark.skipif(sys.platform != "linux", reason="command lines are found in /proc")
@pytest.mark.parametrize(
    ("command", "port", "expected"),
    [
        ("python app.py", 5000, True),
        ("/home/tests/.venv/bin/flask run --port 41000", 41000, True),
        ("python -m http.server 0", 41000, True),
        ("node latest.js", 3000, True),
        ("python integration.py", 41000, False),
        (".venv/bin/pytest -q", 8000, False),
        ("python test_server.py", 8000, False),
        ("npm run test:e2e", 3000, False),
    ],
)
def test_a_server_has_a_port_of_its_own_and_runs_no_tests(command, port, expected):
    words = ["sh", "-c", "echo; read _", *command.split()]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        found = servers.words_of([processes.inspect(child.pid)])
    assert servers.is_server(found, [port]) == expected
