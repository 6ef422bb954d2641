"""Other agents' entries for MCP servers, as tables of ours. No I/O."""

from typing import Any

_CODEX_NAMES = {
    "bearer_token_env_var": "token_env",
    "http_headers": "headers",
    "enabled_tools": "tools",
    "startup_timeout_sec": "start_timeout_s",
    "tool_timeout_sec": "call_timeout_s",
}
_OAUTH_NAMES = {"clientId": "client_id", "callbackPort": "callback_port"}
_SAME_NAMES = ("command", "args", "env", "cwd", "url", "headers", "enabled", "scopes")
_READ = {*_CODEX_NAMES, *_SAME_NAMES, "type", "oauth", "disabled", "env_http_headers", "env_vars"}


def server_table(entry: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The table, which is not yet validated, and the keys that have no equivalent. Raises
    `ValueError`, `TypeError` or `AttributeError` if the entry has another shape."""
    kind = entry.get("type", "stdio")
    if kind not in ("stdio", "http", "streamable-http", "sse"):
        raise ValueError(f"its type, {kind}, is not supported")
    table = {
        _CODEX_NAMES.get(key, key): value
        for key, value in entry.items()
        if key in (*_SAME_NAMES, *_CODEX_NAMES) and value is not None
    }
    oauth = entry.get("oauth") or {}
    table |= {ours: oauth[theirs] for theirs, ours in _OAUTH_NAMES.items() if theirs in oauth}
    if "scopes" in oauth:
        table["scopes"] = oauth["scopes"].split()
    if kind == "sse":
        table["transport"] = "sse"
    if entry.get("disabled"):
        table["enabled"] = False
    if named := entry.get("env_http_headers"):
        table["headers"] = table.get("headers", {}) | {k: f"${{{v}}}" for k, v in named.items()}
    if "env" in table:  # a port is often written as a number
        table["env"] = {k: str(v) if type(v) is int else v for k, v in table["env"].items()}
    return table, sorted(entry.keys() - _READ - {"disabled_tools", "description"})
