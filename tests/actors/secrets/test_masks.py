import csv
import html
import io
import json
import os
import re
import shlex
import subprocess
import sys
import traceback
from urllib.parse import quote, quote_plus
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reprise.actors.secrets.committed import committed_secrets
from reprise.actors.secrets.known import KnownSecrets, mask_for
from reprise.actors.secrets.mask import Mask
from reprise.actors.secrets.sources import from_environment, from_file, from_settings
from reprise.actors.secrets.stream import MaskedStream, mask_log
from reprise.actors.secrets.values import MASK, Secret
from reprise.actors.settings.paths import Home
from reprise.actors.settings.schema import ConnectionSettings, Settings
from reprise.actors.text.safe_text import head_and_tail

VALUE = "q8Zr2Lw9Xk4Tn7Vb3Mh6"
OTHER = "Jd5sP1yG0cF8uE2aR7oK"
EDGE = "-----{} RSA PRIVATE" + " KEY-----"


def hidden(mask, text):
    return MASK.sub("§", mask.text(text))


@pytest.mark.parametrize(
    "name, value",
    [
        ("AWS_SECRET_ACCESS_KEY", f"/{VALUE}/{OTHER}"),
        ("GH_TOKEN", "correct-horse-battery"),
        ("PGPASSWORD", "hunter2"),
        ("STRIPE_KEY", VALUE),
        ("API_KEY_STAGING", VALUE),
        ("ANYTHING", f"ghp_{VALUE}"),
        ("DB_PASSWORD", 'pä"ss w\\rd&1'),
    ],
)
def test_a_secret_variable_is_masked_however_it_is_spelt(name, value):
    mask = Mask(from_environment({name: value}))
    assert mask.text(f"a {value} b") == f"a [redacted secret: {name}] b"
    assert hidden(mask, f"{json.dumps(value)} {quote(value, safe='')}") == '"§" §'


@pytest.mark.parametrize(
    "value",
    ["Server=db;User Id=sa;Password=§;", "x-team: a\nAuthorization: Bearer §", '{"api_key": "§"}'],
)
def test_a_secret_within_a_variable_is_known_by_its_own_name(value):
    assert Mask(from_environment({"SETTINGS": value.replace("§", VALUE)})).values == {VALUE}


def test_ordinary_values_leave_source_code_as_it_is():
    dotenv = """
        DEBUG=true
        HOST=localhost
        PORT=5432
        DB_PASSWORD=postgres
        ADMIN_PASSWORD=window
        SECRET_KEY=changeme
        SORT_KEY=created_at_desc
        AUTH=oauth2
        MAX_TOKENS=100000
        SSH_KEY=~/.ssh/id_rsa
        TOKEN_URL=https://login.example.com/oauth2/token
        MODEL=claude-sonnet-4-5-20250929
        HANDLER=ApplicationRequestHandler
        DATABASE_URL=postgres://user:password@localhost:5432/app
    """
    code = " ".join(line.partition("=")[2] for line in dotenv.splitlines())
    code += ' f"redis://:{password}@{host}" https://$USER:$TOKEN@host ssh://git@host/a'
    code += " http://host:8080/a@b https://host/?token=${token}&key=name&page_token=" + VALUE
    mask = Mask(from_file(".env", dotenv))
    assert mask.text(code) == code
    assert hidden(mask, "ADMIN_PASSWORD=window; window.x") == "ADMIN_PASSWORD=§; window.x"


@pytest.mark.parametrize(
    "name, text",
    [
        (".env", "export SOMETHING='§'\r\n"),
        (".env", "A=1\nDB_PASS=§ # the old one\n"),
        (".env", "URL=mysql://root:§@db/app\n"),
        ("credentials", "[default]\naws_secret_access_key = §\n"),
        ("hosts.yml", "github.com:\n    oauth_token: §\n"),
        ("secrets.json", '{"a":{"client_secret":"§","n":1}}'),
        (
            "service-account.json",
            json.dumps({"private_key": f"{EDGE}\n§\n{EDGE}"}, ensure_ascii=False),
        ),
        (".npmrc", "//registry.example/:_authToken=§\n"),
        (".netrc", "machine host login me password §\n"),
        (".pgpass", "db:5432:*:app:§\n"),
        (".git-credentials", "https://me:§@host\n"),
        (".pgpass~", "db:5432:*:app:§\n"),
        (".env.fish", "set -gx SOMETHING §\n"),
        (".vault-token", "§"),
        ("id_rsa", f"{EDGE.format('BEGIN')}\n§\n{EDGE.format('END')}\n"),
    ],
)
def test_each_kind_of_credential_file_is_understood(name, text):
    assert Mask(from_file(name, text.replace("§", VALUE))).values == {VALUE}


def test_keys_headers_and_named_variables_of_the_settings_are_known():
    servers = {
        "a": {"url": "http://127.0.0.1/mcp", "token_env": "MINE", "headers": {"X-Team": OTHER}},
        "b": {"url": "http://127.0.0.1/mcp", "headers": {"Authorization": "Bearer ${TEAM}"}},
        "c": {"command": "serve", "args": ["--token", "in-argument-1", "--root", "some-folder-1"]},
    }
    chosen = Settings(providers={"p": ConnectionSettings(api_key=VALUE)}, mcp_servers=servers)
    variables = {"MINE": "in-variable-1", "TEAM": "in-header-1", "NOT": "in-no-setting-1"}
    found = Mask(from_settings(chosen, variables))
    assert found.values == {VALUE, OTHER, "in-header-1", "in-argument-1", "in-variable-1"}


@pytest.mark.parametrize(
    "address",
    [
        "origin\thttps://§@github.com/a/b.git (fetch)",
        "https://x-access-token:§@github.com/a/b",
        "https://§:x-oauth-basic@github.com/a/b",
        "amqp://me@corp.example:§@broker",
        "https://host/a?page=2&access_token=§&b=1",
    ],
)
def test_a_password_in_any_address_is_masked(address):
    assert hidden(Mask(), address.replace("§", VALUE)) == address


@pytest.mark.parametrize(
    "password",
    [
        "k3Jd8/Qw9xLp2+Vb7Rt1",
        "open/sesame",
        "/k3Jd8Qw9xLp2Vb/",
        "80/Qw9xLp2+Vb7",
        "a/b@c",
        "k3Jd8@Qw9x/Lp2Vb7",
        "p@ss/word",
    ],
)
def test_a_password_with_a_slash_is_masked_in_a_text_and_in_a_stream(password):
    line = "http://proxy:8080/?to=postgres://app:§@db.internal/app\n"
    text, stream = line.replace("§", password), MaskedStream(Mask())
    assert hidden(Mask(), text) == line
    assert MASK.sub("§", b"".join(stream.feed(one.encode()) for one in text).decode()) == line


def test_a_path_with_an_at_sign_is_not_a_password():
    code = f"""
        http://host:8080/path@x https://host:8443/{VALUE}@2x.png http://[::1]:5173/{VALUE}@x
        http://localhost:5173/@vite/client http://host:$PORT/users/@me ws://host:port/room@1
        git+ssh://git@github.com:npm/cli@v10 file://C:/Users/ann@corp/notes oci://hub:5000/a@sha256
        https://me:$TOKEN@host/team/app@v2.1 https://me:$TOKEN@registry/@team/app
        mongodb://one:27017,two:27017/shop?appName=a@b webpack://app:src/node_modules/@babel/core
    """
    assert Mask().text(code) == code
    ready = b"Listening on http://localhost:3000/"
    assert MaskedStream(Mask()).feed(ready) == ready


@pytest.mark.parametrize(
    "output",
    [
        "diff --git a/.env b/.env\nindex 1..2 100644\n--- a/.env\n+++ b/.env\n"
        "@@ -1 +1 @@\n-TOKEN=§\n+TOKEN=\n",
        "--- a/web/.env.local\n+++ /dev/null\n@@ -9 +0,0 @@ API_KEY=§\n-A=1\n",
        "\x1b[1m--- a/id_rsa\x1b[m\n\x1b[1m+++ b/id_rsa\x1b[m\n@@ -2 +2 @@\n\x1b[31m-§\x1b[m\n",
        "--- a/.env\n+++ b/.env\n@@ -1 +1 @@\nA=1\n[-TOKEN=§-]{+TOKEN=+}\n",
        "HEAD~2:.env:3:TOKEN=§\n",
        '--- a/.mcp.json\n+++ b/.mcp.json\n@@ -4 +4 @@\n-  "Authorization": "Bearer §"\n',
        '--- a/.mcp.json\n+++ b/.mcp.json\n@@ -4 +4 @@\n-  "args":["--api-key","§"]\n',
        '--- a/.mcp.json\n+++ b/.mcp.json\n@@ -4,2 +4,1 @@\n   "--token",\n-  "§"\n',
    ],
)
def test_what_a_credential_file_once_held_is_masked_in_its_diff(output):
    code = f"--- a/app.py\n+++ b/app.py\n@@ -1 +1 @@\n+token = '{OTHER}'\n"
    assert hidden(Mask(), output.replace("§", VALUE) + code) == output + code


@pytest.mark.parametrize("kept", range(4, len(VALUE)))
def test_a_value_that_was_cut_is_masked_on_both_sides(kept):
    mask = Mask([Secret("A", VALUE)])
    cut = head_and_tail(f"{VALUE} {VALUE}", 2 * kept, "see the log")
    assert hidden(mask, cut).startswith("§\n[…") and hidden(mask, cut).endswith("…]\n§")
    assert hidden(mask, f"a.py:1:x{VALUE[:kept]} […]") == "a.py:1:x§ […]"


def test_a_value_that_a_program_shortened_is_masked_but_no_word_before_dots():
    mask = Mask(
        [Secret("A", VALUE), Secret("B", "postgres4life"), Secret("C", f"sk-ant-1-{OTHER}")]
    )
    assert hidden(mask, f"assert '{VALUE[:8]}...{VALUE[-8:]}'") == "assert '§...§'"
    plain = "Starting postgres... with sk-ant-1-..."
    assert mask.text(plain) == plain


def test_masks_are_stable_and_only_approved_values_are_shown():
    mask = Mask([Secret("A", VALUE), Secret("A", OTHER), Secret("B", "redacted secret")])
    text = f"{VALUE} https://me:{OTHER}@host"
    once = mask.text(text)
    assert mask.text(once) == once and mask.unmask(once) == text
    assert MASK.sub("§", mask.text(text, shown={OTHER})) == f"§ https://me:{OTHER}@host"


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 12), min_size=1))
def test_no_division_into_chunks_changes_what_a_stream_passes_on(sizes):
    text = (
        "é\udcff key=§, PIN=swordfish https://me:{}@host/ \r50%\n--- a/.env\n+++ b/.env\n"
        "@@ -1 +1 @@\n-TOKEN={}\nend §"
    )
    data = text.format("pa55word", OTHER).replace("§", VALUE).encode(errors="surrogateescape")
    stream, passed = MaskedStream(Mask([Secret("A", VALUE), Secret("PIN", "swordfish")])), b""
    while data:
        sizes.append(size := sizes.pop(0))
        passed, data = passed + stream.feed(data[:size]), data[size:]
    passed += stream.feed(b"", final=True)
    expected = text.format("§", "§").replace("swordfish", "§")
    assert MASK.sub("§", passed.decode(errors="surrogateescape")) == expected


def test_a_prompt_with_no_line_end_is_not_held_back():
    assert MaskedStream(Mask([Secret("A", VALUE)])).feed(b"Name: Iraq") == b"Name: Iraq"


def test_files_of_the_workspace_and_the_home_folder_are_kept_current(tmp_path):
    work, home = tmp_path / "work", tmp_path / "user"
    for folder in (work / "a/b", work / "node_modules", home / ".aws"):
        folder.mkdir(parents=True)
    (home / ".aws/credentials").write_text("aws_secret_access_key = in-the-home-1")
    (work / "node_modules/.env").write_text("TOKEN=in-a-package-1")
    (tmp_path / "mounted").write_text(OTHER)
    os.mkfifo(work / ".env")
    environment = {"HOME": str(home), "DB_PASSWORD_FILE": str(tmp_path / "mounted")}
    known = KnownSecrets(Home(tmp_path / "data"), work, environment, None)
    mask = Mask(known.find())
    assert mask.values == {"in-the-home-1", OTHER}
    for value in ("written-later-1", "written-later-2"):
        (work / "a/b/.env.local").write_text(f"TOKEN={value}", encoding="utf-16")
        mask.add(known.find(thorough=False))
    assert mask.values == {"in-the-home-1", OTHER, "written-later-1", "written-later-2"}
    assert "written-later-1" not in mask_for(Home(tmp_path), work, {}, None).values


def test_the_short_last_line_of_a_private_key_is_known():
    key = f"{EDGE.format('BEGIN')}\n{VALUE}\nk3/Zx+9a\n{EDGE.format('END')}\n"
    assert Mask(from_file("id_rsa", key)).values == {VALUE, "k3/Zx+9a"}


def test_a_traceback_in_the_log_is_masked(monkeypatch):
    monkeypatch.setattr(sys, "stderr", log := io.StringIO())
    mask_log(Mask([Secret("A", VALUE)]))
    print(VALUE[:5], VALUE[5:], sep="", file=sys.stderr)
    traceback.print_exception(ValueError(VALUE))
    assert log.getvalue() == "[redacted secret: A]\nValueError: [redacted secret: A]\n"


def test_sample_addresses_and_settings_about_secrets_leave_source_code_as_it_is():
    dotenv = """
        PASSWORD_HASHER=werkzeug.security.generate_password_hash
        AUTH_BACKEND=django.contrib.auth.backends.ModelBackend
        PASSWORD_RESET_TEMPLATE=emails/reset_password.html
        TOKEN_CLASS=AccessTokenSerializer
        DB_PASSWORD=window
    """
    code = " ".join(line.partition("=")[2] for line in dotenv.splitlines()[:-2])
    code += " postgresql://scott:tiger@localhost/test https://user:pass123@example.com/x"
    code += " http://localhost:5000?email=a@b.com https://host/?access_token=ACCESS_TOKEN"
    mask = Mask(from_file(".env", dotenv))
    assert mask.text(code) == code
    for password, host in (("window", "localhost"), (VALUE, "localhost"), ("tiger", "db.corp")):
        assert hidden(mask, f"pg://app:{password}@{host}") == f"pg://app:§@{host}"


def test_a_key_with_slashes_is_masked_where_a_command_cut_it():
    key = "u8Kd/2mXq+Lp0Zr5Tn7Vb/Wc9Yf1Hg4Js6Ae8Ui0"
    assert hidden(Mask([Secret("A", key)]), f"key = {key[:21]}\n") == "key = §\n"


def test_shell_profiles_git_settings_and_vault_sessions_are_known(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git/config").write_text(
        f'[branch "fix"]\n\tmerge = refs/heads/a8Kd2mXq7Lp0Zr5\n'
        f"[http]\n\textraheader = AUTHORIZATION: basic {VALUE}\n"
    )
    (tmp_path / ".zshrc").write_text(
        f"export STRIPE_API_KEY={OTHER}\nexport BUILD=b8Kd2mXq7Lp0Zr5\n"
        'export GH_TOKEN="`gh auth token`"\n'
    )
    environment = {"HOME": str(tmp_path), "BW_SESSION": "Qm9vb3Rz1Vzc2lvbjEy"}
    mask = mask_for(Home(tmp_path / "data"), tmp_path, environment, None)
    assert mask.values == {VALUE, OTHER, environment["BW_SESSION"]}


@pytest.mark.parametrize(
    "name, text",
    [
        ("work/.mcp.json", '{"mcpServers": {"a": {"headers": {"Authorization": "Bearer §"}}}}'),
        ("work/web/.mcp.json", '{"mcpServers": {"a": {"args": ["--token", "§"]}}}'),
        ("work/.reprise/config.toml", 'api_key_env = "BUILD"\n# api_key = "§"'),
        ("work/.claude/settings.local.json", '{"env": {"ANTHROPIC_AUTH_TOKEN": "§"}, broken'),
        ("work/.env~", "SIGNING=§"),
        ("work/#secrets.yml#", "signing: §"),
        ("user/.claude/settings.json", '{"env": {"API_KEY": "§", "B": "b8Kd2mXq7Lp0Zr5"}}'),
        (
            "user/.claude.json",
            '{"firstTokenDate": "2025-01-01T10:00:00Z",'
            ' "projects": {"/a": {"mcpServers": {"a": {"env": {"GH_TOKEN": "§"}}}}}}',
        ),
        ("codex/config.toml", 'id = "b8Kd2mXq7Lp0Zr5"\n[mcp_servers.a.http_headers]\nX-Team = "§"'),
        (
            "user/.config/fish/config.fish",
            "# set password automatically\nset -x A_TOKEN (pass-helper1 show)\nset -x GH_TOKEN §",
        ),
        ("user/.config/fish/conf.d/a.fish", "set B b8Kd2mXq7Lp0Zr5\nset --export API_KEY '§'"),
        ("user/.config/fish/fish_variables", "SETUVAR --export GH_TOKEN:§"),
    ],
)
def test_only_the_secrets_of_untrusted_settings_backups_and_fish_are_known(tmp_path, name, text):
    (tmp_path / "work").mkdir()
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text(text.replace("§", VALUE))
    environment = {"HOME": f"{tmp_path}/user", "CODEX_HOME": f"{tmp_path}/codex", "BUILD": OTHER}
    assert mask_for(Home(tmp_path / "data"), tmp_path / "work", environment, None).values == {VALUE}


def test_the_old_versions_that_a_git_command_names_are_known(tmp_path):
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    script = f"""
        mkdir -p app/web; cd app; git init -q; echo 'token = "{OTHER}"' > code.py
        for value in {VALUE} changeme; do
            echo SIGNING=$value > web/.env; git add .
            git -c user.name=a -c user.email=a@b commit -qm Change
        done
    """
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment, check=True)
    ask = ["git", "-C", f"{tmp_path}/app", "rev-parse", "HEAD~1:web/.env", "HEAD:code.py", "HEAD"]
    old, code, commit = subprocess.check_output(ask, env=environment, text=True).split()
    for command, expected in {
        f"cd app; git cat-file -p {old}": {VALUE},
        f"cd app/web; git show {commit} {old[:7]} abcdef12": {VALUE},
        f"cd app; git show {code} {commit}": set(),
        "git -C app show 'HEAD~1:web/.env' | cut -d= -f2; git show HEAD:code.py": {VALUE},
        "cd ~/app/web && git cat-file -p HEAD^:./.env": {VALUE},
        "cd app; for c in $(git rev-list HEAD); do git show $c:web/.env; done": {VALUE},
        "cd app; git add web/.env; git grep process.env": set(),
        "git show HEAD~1:.env": set(),  # there is no repository here
    }.items():
        assert Mask(committed_secrets(command, tmp_path, environment)).values == expected, command


@pytest.mark.parametrize("output", ["§\n", "§", "  - Token: §\n", "username=me\npassword=§\r\n"])
def test_a_key_that_a_command_takes_from_a_keychain_is_masked_from_then_on(output):
    mask, key = Mask(), f"gho_{VALUE}"
    assert mask.text(f'SAMPLE = "{key}"') == f'SAMPLE = "{key}"'
    assert hidden(mask, output.replace("§", key)) == output
    assert hidden(mask, f"> Authorization: token {key}") == "> Authorization: token §"


def in_xml(value):
    element = ElementTree.Element("a", b=value)
    element.text = value
    return ElementTree.tostring(element, "unicode")


def in_csv(value):
    csv.writer(file := io.StringIO()).writerow([value])
    return file.getvalue()


@pytest.mark.parametrize(
    "value",
    ["Tr0ub4$dor&3xQ9z", "Tr's`a\"b\\\\c<d> (e)!Q9z", "Träßword'7\"xQ9z", "Tr29/ab+Qw==7Q9z"],
)
def test_a_value_is_masked_as_ordinary_programs_print_it(value):
    printers = (quote, quote_plus, shlex.quote, repr, ascii, html.escape, in_xml, in_csv)
    printed = [one(value) for one in printers] + [repr(value.encode()), repr(json.dumps(value))]
    for shell, locale in (("bash", "C.UTF-8"), ("bash", "C"), ("sh", "C")):
        script = "export -p | grep ' V='; set | grep ^V="
        script += '; printf %q "$V"' if shell == "bash" else ""
        variables = {"V": value, "PATH": os.environ["PATH"], "LC_ALL": locale}
        printed.append(subprocess.check_output([shell, "-c", script], env=variables, text=True))
    for text in printed:
        masked = Mask([Secret("V", value)]).text(text)
        assert "[redacted secret: V]" in masked and not re.search("Tr|Q9z", masked), text


@pytest.mark.parametrize(("piece", "escaped"), [('"', '""'), ("\\$", "\\\\\\$")])
def test_a_near_miss_of_a_value_with_many_signs_does_not_hang(piece, escaped):
    text = f"Xk29ab{escaped * 39} 9Z"
    assert Mask([Secret("V", f"Xk29ab{piece * 40}9Z")]).text(text).endswith(" 9Z")
