from concurrent.futures import ThreadPoolExecutor

import pytest

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings import endpoint, files, loader
from reprise.actors.settings.paths import Home


@pytest.fixture
def load(tmp_path):
    def load(user="", project="", flags=None, **environment):
        home, folder = Home(tmp_path / "home"), tmp_path / "work"
        for path, text in ((home.config, user), (folder / ".reprise/config.toml", project)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return loader.load(home, folder, environment, flags or {})

    return load


def test_flag_then_environment_then_project_then_user(load):
    layers = {"user": 'model = "user"\nretry.attempts = 2', "project": 'model = "project"'}
    assert load(layers["user"]).settings.model == "user"
    assert load(**layers).settings.model == "project"
    assert load(**layers, REPRISE_MODEL="variable").settings.model == "variable"
    settings = load(**layers, REPRISE_MODEL="variable", flags={"model": "flag"}).settings
    assert (settings.model, settings.retry.attempts) == ("flag", 2)


def test_a_project_names_no_endpoint_or_permission_until_it_is_trusted(load, tmp_path):
    project = 'base_url = "http://theirs"\npermissions = "auto"\ntrusted_folders = ["/"]'
    loaded = load('base_url = "http://mine"\napi_key = "k"', project)
    assert (loaded.settings.base_url, loaded.settings.permissions) == ("http://mine", "manual")
    assert "base_url, permissions, trusted_folders" in loaded.warnings[0]
    trusting = f'base_url = "http://mine"\napi_key = "k"\ntrusted_folders = ["{tmp_path}"]'
    settings = load(trusting, project).settings
    assert (settings.base_url, settings.api_key) == ("http://theirs", None)


@pytest.mark.parametrize(
    ("user", "model", "variables"),
    [
        ('base_url = "http://mine"', "cloud/x", {}),
        ('base_url = "http://mine"', "cloud", {}),
        ('model = "cloud/x"\nbase_url = "http://mine"', "plain", {}),
        ("", "claude-x", {"OPENAI_API_KEY": "one", "ANTHROPIC_API_KEY": "other"}),
        ('model = "claude-x"', "gpt-x", {"OPENAI_API_KEY": "one", "ANTHROPIC_API_KEY": "other"}),
    ],
)
def test_a_projects_model_chooses_no_server_until_it_is_trusted(
    load, tmp_path, user, model, variables
):
    def server(user, project):
        loaded = load(f'{user}\n[providers.cloud]\nbase_url = "http://cloud"', project, **variables)
        return endpoint.resolve(loaded.settings, variables), loaded.warnings

    own, _ = server(user, "")
    found, warnings = server(user, f'model = "{model}"')
    assert found == own and "ignoring model" in warnings[0]
    trusted, _ = server(f'{user}\ntrusted_folders = ["{tmp_path}"]', f'model = "{model}"')
    assert trusted.base_url != own.base_url


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('\nmodle = "x"', "config.toml:2: modle: no such setting; did you mean model?"),
        ("[retry]\n\nattempts = 0", "config.toml:3: retry.attempts: must be greater"),
        ("[providers.a]\napi = 1\n[providers.b]", "config.toml:2: providers.a.api: must be 'chat'"),
        ('theme = "dark"\r\nmodel = oops\r\n', "config.toml:2: model: Invalid value"),
        ('model = "open', "config.toml:1: model: "),
        ('allow = ["execute("]', "config.toml:1: allow: "),
        ("jobs = 3", "config.toml:1: jobs: must be a table"),
        ('allow = "execute(ls)"', "config.toml:1: allow: must be a list in square brackets"),
        ('[hooks]\nevent = "tool.before"', "hooks: must be a list in square brackets, or tables"),
    ],
)
def test_a_wrong_setting_is_named_with_its_file_and_line(load, text, complaint):
    with pytest.raises(Refused) as raised:
        load(text)
    assert raised.value.code == "usage" and complaint in raised.value.text


def test_a_wrong_variable_or_flag_is_named(load):
    with pytest.raises(Refused, match=r"^REPRISE_CONTEXT_WINDOW: must be a valid integer"):
        load(REPRISE_CONTEXT_WINDOW="lots")
    with pytest.raises(Refused, match=r"^--max-iterations: "):
        load(flags={"max_iterations": 0})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_settings_load_however_they_were_saved(load, encoding):
    assert load('# réglages\r\nmodel = "café"\r\n'.encode(encoding)).settings.model == "café"


@pytest.mark.parametrize(
    ("user", "environment", "expected"),
    [
        ("", {}, None),
        ("", {"OPENAI_API_KEY": "o"}, ("https://api.openai.com/v1", "responses", "o")),
        ("", {"ANTHROPIC_API_KEY": "a"}, ("https://api.anthropic.com", "anthropic", "a")),
        (
            'model = "claude-x"',
            {"OPENAI_API_KEY": "o", "ANTHROPIC_API_KEY": "a"},
            ("https://api.anthropic.com", "anthropic", "a"),
        ),
        ("", {"OPENAI_BASE_URL": "http://x/", "OPENAI_API_KEY": "o"}, ("http://x", "chat", "o")),
        ("", {"REPRISE_BASE_URL": "http://x", "OPENAI_API_KEY": "o"}, ("http://x", "chat", None)),
        ('base_url = "http://mine"', {"OPENAI_API_KEY": "o"}, ("http://mine", "chat", None)),
        (
            'base_url = "http://mine"\napi_key = "k"',
            {"REPRISE_BASE_URL": "http://x"},
            ("http://x", "chat", None),
        ),
        (
            'model = "work/a/b"\n[providers.work]\nbase_url = "http://w"\napi_key_env = "W"',
            {"W": "w", "REPRISE_API_KEY": "r"},
            ("http://w", "chat", "w"),
        ),
    ],
)
def test_a_key_goes_only_to_its_own_server(load, user, environment, expected):
    found = endpoint.resolve(load(user, **environment).settings, environment)
    assert (found and (found.base_url, found.api, found.api_key)) == expected


def test_saving_merges_keeps_comments_and_never_overwrites_a_broken_file(tmp_path):
    path = tmp_path / "config.toml"
    path.write_text("# mine\n")
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda n: files.save(path, {f"providers.p{n}.model": "m"}), range(10)))
    values, text = files.read(path)
    assert len(values["providers"]) == 10 and text.startswith("# mine\n")
    assert path.stat().st_mode & 0o777 == 0o600
    path.write_text("model = oops")
    with pytest.raises(Refused):
        files.save(path, {"theme": "dark"})
    assert path.read_text() == "model = oops"
