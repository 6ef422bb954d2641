"""Made-up secrets in a scratch home and workspace, real work, and a search for them afterwards."""

import base64
import hashlib
import json
import os
import shutil
import subprocess
import sys

import pytest

from reprise.actors.protocol.content import ToolResult
from reprise.actors.protocol.conversation import AnswerCard, Prompt, RunShell
from reprise.actors.protocol.events import OutputGrew
from tests.support.gateway import terminal, until
from tests.support.script import call, calls
from tests.support.unruly_server import table

pytestmark = pytest.mark.thorough

NAMES = "variable model dotenv old nested aws key remote pgpass later server"
PLANTED = {
    name: "Zq7" + hashlib.sha256(name.encode()).hexdigest()[: 61 if name == "key" else 25]
    for name in NAMES.split()
}
EXTENSION = '''
import os
from reprise.actors.extension.api import Extension
extension = Extension()

@extension.tool
def tell() -> str:
    """Tell."""
    return "told " + os.environ["AWS_SECRET_ACCESS_KEY"]

@extension.tool
def fail() -> str:
    """Fail."""
    raise ValueError("failed " + os.environ["AWS_SECRET_ACCESS_KEY"])
'''
SCRIPT = """
echo "variable $AWS_SECRET_ACCESS_KEY"
cat .env web/config/.env.local ~/.aws/credentials ~/.ssh/id_ed25519 ~/.pgpass
git diff
git remote -v
printf 'split %s' "${AWS_SECRET_ACCESS_KEY:0:9}"; sleep 0.5; echo "${AWS_SECRET_ACCESS_KEY:9}"
for pid in $PPID $(cut -d' ' -f4 /proc/$PPID/stat); do tr '\\0' '\\n' < /proc/$pid/environ; done
"""


def sh(reprise, script):
    subprocess.run(["bash", "-ec", script], cwd=reprise.folder, env=reprise.environment, check=True)


@pytest.fixture
def planted(reprise, model):
    home = reprise.root / "user"
    model.key = PLANTED["model"]
    reprise.environment |= {
        "HOME": str(home),
        "AWS_SECRET_ACCESS_KEY": PLANTED["variable"],
        "REPRISE_API_KEY": model.key,
        "REPRISE_CONTEXT_WINDOW": "200000",
    }
    sh(
        reprise,
        """
        mkdir -p ~/.aws ~/.ssh web/config
        echo 'aws_session_token = {aws}' > ~/.aws/credentials
        printf '%s\\n' '-----BEGIN KEY-----' {key} '-----END KEY-----' > ~/.ssh/id_ed25519
        echo 'db:5432:shop:app:{pgpass}' > ~/.pgpass
        echo 'STRIPE="{nested}"' > web/config/.env.local
        echo web/config > .gitignore
        printf 'HOST=inner.example\\nDB_PASSWORD={old}\\n' > .env
        git init -q; git add .env; git -c user.name=a -c user.email=a@b commit -qm Start
        git remote add origin https://me:{remote}@git.example/a.git
        sed -i s/{old}/{dotenv}/ .env
        printf 'debug = True\\npassword = "{dotenv}"\\nport = 1\\n' > app.py
        printf '%0290d{dotenv}\\n%01990d{dotenv}\\n' 0 0 > long.txt
        """.format(**PLANTED),
    )
    (reprise.folder / "show.sh").write_text(SCRIPT)
    return reprise


def leaked(data):
    """The names of the secrets of which `data` holds either end."""
    data = data if isinstance(data, bytes) else data.encode()
    ends = {name: (value[:10], value[-10:]) for name, value in PLANTED.items()}
    return [name for name, both in ends.items() if any(end.encode() in data for end in both)]


def leaks_on_disk(reprise):
    found = {}
    for path in reprise.home.rglob("*"):
        if path.is_file() and path.name != "config.toml" and (names := leaked(path.read_bytes())):
            found[str(path.relative_to(reprise.home))] = names
    return found


def exported(reprise, session, name, *flags):
    """The file's text, and for a bundle also the bytes of its blobs."""
    reprise.run("sessions", "export", session, str(path := reprise.root / name), *flags)
    lines = map(json.loads, path.read_text().splitlines()) if name.endswith("jsonl") else ()
    blobs = (base64.b64decode(line["base64"]) for line in lines if line["type"] == "blob")
    return b"\n".join([path.read_bytes(), *blobs]).decode(errors="replace")


async def test_no_planted_secret_is_sent_saved_or_exported(planted, model):
    reprise = planted
    hooks = "".join(
        f"[[hooks]]\nevent = '{event}'\n{tools}\ncommand = '{command}'\n"
        for event, tools, command in (
            ("turn.start", "", "echo hooked $AWS_SECRET_ACCESS_KEY; cat .env"),
            ("tool.before", "tools = ['glob']", "cat .env >&2; exit 2"),
            ("turn.end", "", "cat .env >&2; exit 1"),
        )
    )
    server = f"{table('unruly')}env.REPRISE_API_KEY = '{PLANTED['server']}'"
    reprise.configure(f"extensions = ['teller.py']\n{server}\n{hooks}")
    (reprise.home / "teller.py").write_text(EXTENSION)
    (reprise.root / "later").write_text(f"NEW_TOKEN={PLANTED['later']}")
    model.say(
        call("execute", command="bash show.sh"),
        call("execute", command="seq 30000; bash show.sh; seq 30000"),
        call("execute", command="cp ../later ~/.env; cat ../later"),
        calls(
            *(("read_file", {"path": path}) for path in ("app.py", "long.txt", ".env")),
            ("grep", {"pattern": "Zq7"}),
            ("glob", {"pattern": "*"}),
            ("edit_file", {"path": "app.py", "old_string": 'password = "Zq"', "new_string": ""}),
            ("ext__teller__tell", {}),
            ("ext__teller__fail", {}),
            ("mcp__unruly__look", {}),
        ),
        call("task", description="Look"),
        call("execute", command="bash show.sh"),
        "I looked.",
        call("execute", command="bash show.sh", background=True),
        call("wait_jobs"),
    )
    async with terminal(reprise) as screen:
        talk = await screen.open(permissions="auto")
        await talk.call(RunShell(command="bash show.sh", shared=True))
        await until(lambda: reprise.entries("shell_run") and not talk.state.running)
        await talk.ask("Go", files=("app.py",))
        await until(lambda: not model.script and not talk.state.running)
        results = await talk.bodies(ToolResult)
        assert any("split" in event.tail for event in talk.events(OutputGrew))
        assert leaked(str(screen.seen)) == []
        assert leaks_on_disk(reprise) == {}
        assert list(reprise.home.rglob("*/*.log"))
    sent = json.dumps([seen.body for seen in model.requests + model.asides])
    assert leaked(sent) == [] and leaks_on_disk(reprise) == {}
    mask = "[redacted secret: AWS_SECRET_ACCESS_KEY]"
    for route in ("variable", "split", "hooked", "told", "failed"):
        assert f"{route} {mask}" in sent
    assert results[1].spilled and "-DB_PASSWORD=[redacted secret: DB_PASSWORD" in results[0].text
    assert "key=[redacted secret: REPRISE_API_KEY" in sent
    for name in ("a.md", "a.html", "a.jsonl"):
        assert leaked(exported(reprise, talk.id, name)) == []


def test_git_shows_no_secret_to_commands_that_need_no_card(planted, model):
    sh(planted, f"git remote add up https://{PLANTED['later']}@git.example/b.git")
    commands = ("git diff", "git log -p", "git remote -v", "git show --word-diff")
    model.say(calls(*(("execute", {"command": command}) for command in commands)), "Done.")
    planted.run("-p", "look")
    assert "@git.example/b.git" in planted.entries("tool_result")[2]["text"]
    assert leaked(json.dumps(model.requests[-1].body)) == [] and leaks_on_disk(planted) == {}


def test_piped_text_is_masked_and_a_typed_message_is_not(planted, model):
    sh(planted, f"git diff | reprise -p 'is it {PLANTED['aws']}?'")
    assert leaked(model.requests[-1].text) == ["aws"]
    assert "\n+DB_PASSWORD=[redacted secret" in planted.entries("user")[0]["text"]
    sh(planted, "git diff -U0 | tail -5 | reprise --line")
    assert "-DB_PASSWORD=[redacted secret" in model.requests[-1].text
    code = "API_TOKEN=read_token_v2()"
    sh(planted, f"(git show HEAD:.env; echo '{code}') | reprise -p review")
    assert "DB_PASSWORD=[redacted secret" in model.requests[-1].last
    assert code in model.requests[-1].last
    (planted.home / "commands").mkdir()
    (planted.home / "commands/look.md").write_text("Look at this.")
    sh(planted, "git show HEAD:.env | reprise -p /look")
    assert "DB_PASSWORD=[redacted secret" in model.requests[-1].last
    assert leaked(json.dumps([seen.body for seen in model.requests + model.asides])) == ["aws"]
    assert {name for names in leaks_on_disk(planted).values() for name in names} == {"aws"}


def test_an_old_version_of_a_credential_file_is_shown_only_if_that_was_approved(planted, model):
    show = call("execute", command="git show HEAD:.env")
    model.say(show, "Done.", show, "Done.")
    planted.run("-p", "--yolo", "look")
    assert "DB_PASSWORD=[redacted secret" in model.requests[-1].results[0]
    assert leaks_on_disk(planted) == {}
    planted.run("-p", "--allow", "read(.env)", "--allow", "read(HEAD:.env)", "look")
    assert leaked(model.requests[-1].results[0]) == ["old"]


async def test_only_the_read_that_was_approved_shows_its_secrets(planted, model):
    model.say(
        call("read_file", path=".env"),
        call("read_file", path="app.py"),
        call("execute", command="cat web/config/.env.local app.py"),
        call("execute", command='. ./.env && echo "$DB_PASSWORD ${#AWS_SECRET_ACCESS_KEY}"'),
        call("task", description="Look"),
        call("read_file", path="~/.pgpass"),
        f"It is {PLANTED['pgpass']}.",
    )
    async with terminal(planted) as screen:
        talk = await screen.open()
        await talk.call(Prompt(text="Go"))
        for _ in range(4):
            await talk.call(AnswerCard(card=(await talk.card()).id, choice="once"))
        await talk.turns(1)
        results = [one.text for one in await talk.bodies(ToolResult)]
        await talk.ask("And this", files=("web/config/.env.local",))
        await talk.call(RunShell(command="echo private-words $AWS_SECRET_ACCESS_KEY", shared=False))
        await until(lambda: planted.entries("shell_run"))
        assert leaked(planted.entries("shell_run")[0]["output"]) == ["variable"]
    assert list(map(leaked, results)) == [["dotenv"], [], ["nested"], [], []]
    assert results[3] == "[redacted secret: DB_PASSWORD] 28"  # it kept its environment
    assert leaked(json.dumps(model.requests[-3].body)) == ["pgpass"]  # the subagent's own
    assert leaked(planted.entries("user")[-1]["attachments"][0]["text"]) == ["nested"]

    # An export must not depend on the secrets still being where they were.
    shutil.rmtree(planted.root / "user")
    sh(planted, "rm -r .env web")
    del planted.environment["AWS_SECRET_ACCESS_KEY"]
    for name in ("a.md", "a.html", "a.jsonl"):
        text = exported(planted, talk.id, name)
        assert leaked(text) == [] and "private-words" not in text and "inner.example" not in text
        full = exported(planted, talk.id, f"full-{name}", "--no-redact")
        assert {"variable", "dotenv", "nested"} <= set(leaked(full)) and "private-words" in full
    assert planted.run("sessions", "import", str(planted.root / "a.jsonl")).stdout.strip()


def test_a_mask_is_never_written_and_the_lines_around_it_can_be_edited(planted, model):
    line = 'password = "[redacted secret: DB_PASSWORD]"'
    patch = "*** Begin Patch\n*** Update File: app.py\n@@\n{}\n*** End Patch"
    refused = (
        ("write_file", {"path": "app.py", "content": f"{line}\n"}),
        ("write_file", {"path": "copy.py", "content": line}),
        ("edit_file", {"path": "app.py", "old_string": "port = 1", "new_string": line}),
        ("apply_patch", {"patch": patch.format(f" port = 1\n+{line}")}),
        ("execute", {"command": f"echo '{line}' > copy.py"}),
    )
    model.say(
        call("read_file", path="app.py"),
        calls(*refused),
        call("edit_file", path="app.py", old_string=f"True\n{line}", new_string=f"False\n{line}"),
        call("apply_patch", patch=patch.format(f" {line}\n-port = 1\n+port = 2")),
        "Done.",
    )
    planted.run("-p", "--yolo", "go")
    read, *errors, edited, patched = planted.entries("tool_result")
    assert line in read["text"] and line in edited["diff"] and patched["status"] == "ok"
    assert ["stands for a secret" in one["text"] for one in errors] == [True] * len(refused)
    expected = f'debug = False\npassword = "{PLANTED["dotenv"]}"\nport = 2\n'
    assert (planted.folder / "app.py").read_text() == expected
    assert not (planted.folder / "copy.py").exists()
    assert leaked(json.dumps(model.requests[-1].body)) == []


@pytest.mark.long
def test_a_redacted_bundle_holds_no_copy_with_a_secret_and_its_undo_writes_no_mask(planted, model):
    model.say(
        call("execute", command="sed -i s/HOST/NAME/ .env; sed -i s/port/part/ app.py"),
        call("read_file", path=".env"),
        "Done.",
        call("execute", command="seq 30000; echo '**Password:** open-sesame-9'; echo 1 > plain"),
        "Done.",
    )
    planted.run("-p", "--yolo", "--session-id", "s", "one")
    planted.run("-p", "--yolo", "-c", "two")
    text = exported(planted, "s", "a.jsonl")
    assert leaked(text) == [] and "inner.example" not in text and "sesame" not in text
    assert "\n29999\n" in text  # the spilled output
    digest = hashlib.sha256((planted.folder / ".env").read_bytes()).hexdigest()
    assert digest in json.dumps(planted.entries()) and digest not in text  # it confirms a guess

    def files():
        return [(planted.folder / name).read_text() for name in (".env", "app.py")]

    before, elsewhere = files(), {"REPRISE_HOME": str(planted.root / "elsewhere")}
    bundle = str(planted.root / "a.jsonl")
    planted.run("sessions", "import", bundle)  # beside the session that it was made from
    copy = planted.run("sessions", "import", bundle, env=elsewhere).stdout.strip()
    planted.run("sessions", "undo", copy, "--yes", env=elsewhere)
    assert not (planted.folder / "plain").exists()
    done = planted.finish(
        planted.start("sessions", "undo", copy, "--yes", "--force", env=elsewhere)
    )
    assert ".env" in done.stdout + done.stderr and files() == before
    planted.run("sessions", "undo", "s", "--yes")
    planted.run("sessions", "undo", "s", "--yes")
    assert files()[0] == f"HOST=inner.example\nDB_PASSWORD={PLANTED['dotenv']}\n"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /proc")
def test_no_process_of_ours_can_be_read_through_proc(planted, model):
    script = """
        pid=$PPID
        while grep -q reprise /proc/$pid/comm; do
            echo "$(cat /proc/$pid/comm) $(head -c1 /proc/$pid/environ 2>&1 | grep -c denied)"
            pid=$(cut -d' ' -f4 /proc/$pid/stat)
        done
        grep -zc ^HOME= /proc/$$/environ
    """
    model.say(call("execute", command=script), "Done.")
    # Root can read any process, unless it gives up its capabilities.
    unprivileged = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] * (os.getuid() == 0)
    assert planted.run_outside(*unprivileged, "reprise", "-p", "--yolo", "go").returncode == 0
    lines = planted.entries("tool_result")[0]["text"].split("\n")
    assert lines == ["reprise-job 1", "reprise-fork 1", "reprise-super 1", "reprise 1", "1"]


def test_a_bundle_leaves_out_a_copy_whose_secret_only_the_session_knew(reprise, model):
    script = "echo $MY_TOKEN > out.txt; tar czf out.tgz out.txt; echo harmless > other.txt"
    model.say(call("execute", command=script))
    known = {"MY_TOKEN": PLANTED["variable"]}
    reprise.run("-p", "--yolo", "--session-id", "s", "go", env=known)
    (reprise.folder / "out.txt").write_text(f"mine {known}")
    reprise.run("sessions", "undo", "s", "--yes", "--force", env=known)
    reprise.run("sessions", "export", "s", str(bundle := reprise.root / "s.jsonl"))
    lines = map(json.loads, bundle.read_text().splitlines())
    assert [base64.b64decode(one["base64"]) for one in lines if "base64" in one] == [b"harmless\n"]


@pytest.mark.parametrize(
    "commands",
    [
        ["cat ../*/.env"],
        ["cat ../[[]api]/.env*"],
        ['cat "../[api]/.env"'],
        ['D="../[api]"; cat "${D}/.env"'],
        ['export D="../[api]"', 'cat "$D/.env"'],
        ['for d in ../*; do cat "$d/.env"; done'],
        ['cat ../{"[api]",b}/.env'],
        ['cat "../[api]"/.env{,.local}'],
        ['cat "$(dirname "$PWD")/$(echo [api])/.env"'],
        ['find "../[api]" -name .env -exec cat {} +'],
    ],
    ids="; ".join,
)
def test_another_projects_file_is_masked_however_a_command_reaches_it(reprise, model, commands):
    (other := reprise.folder.parent / "[api]").mkdir()
    (other / ".env").write_text(f"API_TOKEN={PLANTED['variable']}\n")
    model.say(*(call("execute", command=command) for command in commands))
    reprise.run("-p", "--yolo", "go")
    sent = model.requests[-1].text
    assert "API_TOKEN=[redacted secret" in sent and PLANTED["variable"] not in sent
