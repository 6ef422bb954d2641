"""A whole piece of work in the sandboxed mode, on a Python project and a Node project."""

import io
import json
import sys
import tarfile
import zipfile

import pytest

from reprise.actors.protocol.content import ToolResult
from reprise.actors.protocol.conversation import AnswerCard, Prompt
from reprise.actors.protocol.events import StateChanged
from tests.support.gateway import terminal, until
from tests.support.script import call

pytestmark = pytest.mark.programs

FILES = {
    ".gitignore": ".venv\nnode_modules\n__pycache__\n",
    "requirements.txt": "twice\n",
    "app.py": """
from wsgiref.simple_server import make_server
from twice import twice

def price(): return twice(20)

def app(_, start):
    start("200 OK", [])
    return [b"python %d" % price()]

if __name__ == "__main__":
    make_server("127.0.0.1", 8411, app).serve_forever()
""",
    "test_app.py": """
import unittest, app

class Price(unittest.TestCase):
    def test_price(self): self.assertEqual(app.price(), 42)
""",
    "package.json": json.dumps(
        {
            "scripts": {"test": "node test.js", "start": "node app.js"},
            "dependencies": {"twice": "1"},
        }
    ),
    "app.js": """
exports.price = () => require("twice")(20);
if (require.main === module)
  require("http").createServer((_, out) => out.end(`node ${exports.price()}`)).listen(8412);
""",
    "test.js": 'require("assert").equal(require("./app").price(), 42);\n',
}


def publish(site):
    """Offer the package `twice` to pip and to npm."""
    wheel, tarball, info = io.BytesIO(), io.BytesIO(), "twice-1.0.dist-info"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("twice.py", "def twice(n): return 2 * n\n")
        archive.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: twice\nVersion: 1.0\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")
    package = {"name": "twice", "version": "1.0.0"}
    with tarfile.open(fileobj=tarball, mode="w:gz") as archive:
        contents = {"package.json": json.dumps(package), "index.js": "module.exports = n => 2 * n"}
        for name, text in contents.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    version = package | {"dist": {"tarball": f"{site.url}/twice.tgz"}}
    name = "twice-1.0-py3-none-any.whl"
    site.pages = {
        "/simple/twice/": ("text/html", f'<a href="/{name}">{name}</a>'.encode()),
        f"/{name}": ("application/zip", wheel.getvalue()),
        "/twice": ("application/json", json.dumps({"versions": {"1.0.0": version}}).encode()),
        "/twice.tgz": ("application/gzip", tarball.getvalue()),
    }


async def test_from_an_empty_environment_to_a_commit_with_one_card(reprise, model, sites):
    publish(site := sites())
    for name, text in FILES.items():
        (reprise.folder / name).write_text(text)
    (reprise.root / ".gitconfig").write_text("[user]\nname = a\nemail = a@b.invalid\n")
    assert not reprise.run_outside("sh", "-c", "git init -q; git add .; git commit -qm one").stderr
    servers = {
        "PIP_CONFIG_FILE": "/dev/null",
        "PIP_INDEX_URL": f"{site.url}/simple",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "npm_config_registry": site.url,
        "npm_config_update_notifier": "false",
    }

    def run(command, **more):
        return call("execute", command=command, **more)

    model.say(
        run(f"{sys.executable} -m venv .venv && .venv/bin/pip install -r requirements.txt"),
        run("npm install --no-audit"),
        run("! .venv/bin/python -B -m unittest && ! npm test"),
        call("read_file", path="app.py"),
        call("edit_file", path="app.py", old_string="twice(20)", new_string="twice(21)"),
        run("sed -i 's/(20)/(21)/' app.js"),
        run(".venv/bin/python -m unittest && npm test"),
        run(".venv/bin/python app.py", background=True),
        run("npm start", background=True),
        run("for at in 8411 8412; do until curl -s localhost:$at; do sleep 0.1; done; echo; done"),
        run("git add . && git commit -m 'Correct the price'"),
        "Done.",
    )
    async with terminal(reprise) as one:
        talk = await one.open(permissions="sandboxed", auto_title=False, env=servers)
        await talk.call(Prompt(text="fix the price"))
        card = await talk.card()
        assert card.rules == (f"network(localhost:{site.port})",)
        await talk.call(AnswerCard(card=card.id))
        await until(lambda: not talk.state.running, patience_s=120)
        results = await talk.bodies(ToolResult)
        assert [one.text for one in results if one.status != "ok"] == []
        assert results[-2].text == "python 42\nnode 42"
        shown = {one.id for event in talk.events(StateChanged) for one in event.state.cards}
        assert shown == {card.id}
    assert {path for _, path, _ in site.seen} == site.pages.keys()
    changed = reprise.run_outside("git", "show", "--name-only", "--format=%s").stdout
    assert changed == "Correct the price\n\napp.js\napp.py\npackage-lock.json\n"
