import re

import pytest
from bs4 import BeautifulSoup

from reprise.actors.protocol.content import ToolCall, ToolResult, UserMessage
from reprise.actors.protocol.entries import ShellRun
from reprise.actors.secrets import sources, stream, values
from reprise.actors.secrets.mask import Mask
from reprise.actors.secrets.sources import configured_secrets
from reprise.actors.settings.schema import ConnectionSettings, Settings
from reprise.actors.transcripts import markdown, secret_patterns
from reprise.actors.transcripts.html import page
from reprise.actors.transcripts.redaction import Redactor
from tests.support.sample_conversations import document_of, everywhere, said

# Keys are put together here, so that no scanner takes this file for a leak.
BODY = "Zq7" * 13
EDGE = "-----{} OPENSSH PRIVATE" + " KEY-----"
BEGIN, END = EDGE.format("BEGIN"), EDGE.format("END")
PREFIXES = "sk- sk-ant-api03- sk-proj- sk_live_ ghp_ github_pat_ glpat- AIza xoxb- hf_ npm_ eyJ"


@pytest.mark.parametrize("prefix", PREFIXES.split())
def test_keys_are_known_by_their_shape(prefix):
    assert Redactor().text(f"use ({prefix}{BODY}).") == "use ([redacted])."


@pytest.mark.parametrize(
    "line",
    [
        "DB_PASSWORD=§",
        "export STRIPE_KEY='§'",
        "PGPASSWORD=§ psql -h db",
        '{"client_secret": "§", "n": 1}',
        '{\\"accessToken\\":\\"§\\"}',
        "  password: §",
        "aws_secret_access_key = §",
        'api_key: str = "§"',
        "os.environ['API_TOKEN'] = '§'",
        "//registry/:_authToken=§",
        "tool --password § --verbose",
        "tool --api-key=§",
        "curl -H 'Authorization: Bearer §' host",
        "curl -s -u admin:§ host",
        "X-Api-Key: §",
        "<server><id>a</id><password>§</password></server>",
        "Server=db;User Id=sa;Password=§",
        "postgres://app:§@db:5432/app",
        "redis://:§@cache",
        "https://host/a?token=§&page=2",
        "machine host login me password §",
        "- **Password:** §",
        "**API key**: `§` (staging)",
        "`DB_PASSWORD` = §",
        "The admin password is '§'.",
        "| DB_PASSWORD | § |",
        "| Name | Value | Note |\n|---|---|---|\n| `API_TOKEN` | `§` | for the tests |",
        "| User | Password |\n| :-- | --- |\n| margaret | § |",
        "mysql -u root -p§ shop",
        "mysqldump -h db -p'§' shop",
        "sshpass -p § ssh host",
        "docker login -u me -p §",
        "redis-cli -h cache -a § ping",
        "ENV SECRET_KEY §",
        "set -gx GH_TOKEN §",
        "aws configure set aws_secret_access_key §",
        "CREATE USER a IDENTIFIED BY '§';",
        "ALTER ROLE a WITH PASSWORD '§';",
        "- name: DB_PASSWORD\n  value: §",
        "define('DB_PASSWORD', '§');",
        '<add key="SmtpPassword" value="§" />',
        "1\tdb.internal:5432:shop:app:§",
        "POSTGRES_PASSWORD: ${PG:-§}",
        'connect "${DB_PASSWORD:=§}"',
        'login(process.env.STRIPE_KEY || "§")',
        "password = os.environ.get('PG') or '§'",
        "db:\n  password: |\n    §\n  host: db",
        "8\t- token: >-\r\n9\t    §\r\n10\t- name: db",
        'release {\n    storePassword "§"\n}',
        'source.setPassword("§");',
        'requests.get(url, auth=("admin", "§"))',
        "HTTPBasicAuth(user, '§')",
        "echo § | docker login -u me --password-stdin",
        "printf '%s' '§' | gh auth login --with-token",
        "helm registry login hub --password-stdin <<< §",
        "gh secret set DEPLOY --body §",
    ],
)
@pytest.mark.parametrize("secret", ["hunter2", "wJalr+K7MDENG.bPxRfi=", "swordfish"])
def test_values_are_known_by_what_stands_before_them(line, secret):
    assert Redactor().text(line.replace("§", secret)) == line.replace("§", "[redacted]")


@pytest.mark.parametrize(
    "text",
    [
        "token = lexer.next_token()",
        "def login(password: str, token: str | None = None):",
        "connect(password=password, api_key=settings.api_key)",
        'api_key = os.environ["OPENAI_API_KEY"]',
        "API_KEY=${API_KEY} TOKEN=$GITHUB_TOKEN PASSWORD=<yours>",
        "max_tokens=4096, tokenizer='bert', sort_key = 'name', author: 'Ann', PWD=/work",
        "def get(auth: AuthTypes, token: TokenKind | None, password = (a, b)):",
        "if token == 'if': pass",
        "mysql -u root -p shop; mysql -P3306; mkdir -p a/b; ENV PORT 8000",
        "The password is wrong, and the token is expired. **Token:** the lexer makes one",
        "| Token | Meaning |\n|---|---|\n| `if` | starts a branch |",
        "| `API_KEY` | string | required | The key of the server |",
        "TOKEN=[redacted secret: GH_TOKEN] https://me:[redacted secret: password@host 2]@host",
        "\x1b[31mred\x1b[m at 12:30:45:10:5",
        "Invalid token: the server refused it",
        "PORT: ${PORT:-8080} PASSWORD: ${PG:?is required} TOKEN=${A_TOKEN:-$OTHER} ${API_KEY:-}",
        'process.env.HOST || "localhost"; process.env.TOKEN || ""; a password or "passphrase"',
        'Unexpected token "else"\nPassword "strength" is shown below',
        "run: |\n  make test\npassword: |\n  ${{ secrets.DB }}\nname: build",
        'require_auth("admin", "editor"); auth=(user, password); getPassword("Enter it")',
        'echo "$pat" | docker login --password-stdin; echo hello | wc; gh pr create --body Fixed',
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8 task-runner-with-a-long-name",
        "git@host:a/b.git ssh://git@host/a http://host:8080/a@b",
        f"It starts with {BEGIN} and ends with {END}.",
    ],
)
def test_code_and_prose_are_left_alone(text):
    assert Redactor().text(text) == text


@pytest.mark.parametrize(
    "text",
    [
        f"{BEGIN}\n{BODY}\nZq7=\n{END}",
        f"     1\t{BEGIN}\r\n     2\t{BODY}\r\n     3\t{END}",
        f'"key": "{BEGIN}\\n{BODY}\\n{END}\\n"',
        f"{BEGIN}\n{BODY}\n{BODY}",
        f"{BODY}\n{END}",
        f"\x1b[01;31msk-\x1b[m\x1b[K{BODY}",
        "AKIA" + "ZQ7" * 5 + "Z",
    ],
)
def test_keys_go_even_when_numbered_cut_or_coloured(text):
    assert "zq7" not in Redactor().text(text).lower()


def repeats(node):
    """How often each repeat in a parsed pattern may match at most."""
    if isinstance(node, tuple) and node and str(node[0]).endswith("_REPEAT"):
        yield node[1][1]
    if isinstance(node, tuple | list | re._parser.SubPattern):
        for part in node:
            yield from repeats(part)


def test_patterns_that_are_tried_at_every_place_do_bounded_work_at_each():
    """So their time is linear in the length of the text."""
    own = secret_patterns
    for pattern in (
        *(own._COMMANDS, own._PIPED, own._ARGUMENTS, own._BLOCK, *own._PAIRS),
        *(values._USER_INFO, stream._OPEN_ADDRESS, sources._SET),
    ):
        assert max(repeats(re._parser.parse(pattern.pattern, pattern.flags))) <= 8000, pattern


def test_a_variable_that_any_setting_names_as_a_key_is_known():
    settings = Settings(
        mcp_servers={"tracker": {"url": "http://127.0.0.1/mcp", "token_env": "TRACKER"}},
        retrieval={"session_recall": {"api_key_env": "EMBEDDER"}},
    )
    environment = {"TRACKER": "of-a-server-1", "EMBEDDER": "of-an-endpoint", "OTHER": "of-nothing"}
    known = Mask(configured_secrets(environment, settings)).values
    assert known == {"of-a-server-1", "of-an-endpoint"}


def test_secret_variables_and_settings_are_known_bare_and_cut_short():
    environment = {
        "DEPLOY_TOKEN": "from-a-variable",
        "MINE": "named-by-settings",
        "DATABASE_URL": "postgres://app:inside-a-url@db/app",
        "SSH_AUTH_SOCK": "/tmp/agent.1",
        "USE_TOKEN": "true",
        "EDITOR": "emacsclient",
    }
    providers = {"a": ConnectionSettings(api_key="in-a-provider", api_key_env="MINE")}
    known = Mask(configured_secrets(environment, Settings(providers=providers))).values
    assert known == {"from-a-variable", "named-by-settings", "inside-a-url", "in-a-provider"}
    assert Redactor(known).text("a in-a-provider b from-a-var…") == "a [redacted] b [redacted]…"


@pytest.mark.parametrize("text", [f"ghp_{BODY}", f"SECRET={BODY}", BODY])
def test_no_part_of_a_page_keeps_a_secret(text):
    document = everywhere(text)
    assert page.render(document).count(BODY) > 20
    redactor = Redactor([BODY] if text == BODY else [])
    document = document.redacted(redactor)
    html = page.render(document)
    written = markdown.render(document.info, document.entries)
    assert "Zq7Zq7" not in html + BeautifulSoup(html, "html.parser").text + written
    assert len(redactor.found) == 1 and "data:image/png" in html


def test_a_secret_found_once_is_taken_out_wherever_it_is_repeated():
    call = ToolCall(name="login", arguments={"user": "ann", "password": "open sesame"})
    document = document_of(
        UserMessage(text="Is c0rrect-h0rse still right?"),
        said(call),
        ToolResult(call=call.id, name="login", text="DB_PASS=c0rrect-h0rse"),
    ).redacted(Redactor())
    asked, answer, _ = (entry.body for entry in document.entries)
    assert asked.text == "Is [redacted] still right?"
    assert answer.calls[0].arguments == {"user": "ann", "password": "[redacted]"}


def test_what_was_kept_from_the_model_is_kept_from_the_reader():
    runs = (ShellRun(command=f"cat {one}", output=one, shared=one == "a") for one in "ab")
    document = document_of(*runs).redacted(Redactor())
    assert [entry.body.command for entry in document.entries] == ["cat a"]


def test_what_was_read_from_or_written_to_a_credential_file_is_left_out():
    calls = [
        ToolCall(name="read_file", arguments={"path": "/home/a/.pgpass"}),
        ToolCall(name="execute", arguments={"command": "cd web && head -3 .env.local"}),
        ToolCall(name="write_file", arguments={"path": ".env", "content": "HOST=inside"}),
        ToolCall(name="execute", arguments={"command": "cat > .env <<'A'\nHOST=inside\nA\nls"}),
        ToolCall(name="execute", arguments={"command": "source .env && make"}),
    ]
    texts = ["1\tinside:5432:a:b:c0rrect-h0rse", "HOST=inside", "Wrote .env.", "", "Built."]
    results = [
        ToolResult(
            call=call.id, name=call.name, text=text, diff="+inside" if "Wrote" in text else None
        )
        for call, text in zip(calls, texts, strict=True)
    ]
    attached = UserMessage(
        text="c0rrect-h0rse?", attachments=[{"name": ".netrc", "text": "inside"}]
    )
    run = ShellRun(command="cat ~/.aws/config", output="inside", shared=True)
    document = document_of(attached, said(*calls), *results, run).redacted(Redactor())
    written = markdown.render(document.info, document.entries)
    assert "inside" not in written and "h0rse" not in written
    assert all(kept in written for kept in ("Wrote .env.", "Built.", "\\nA\\nls"))
