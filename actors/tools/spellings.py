"""How models spell the built-in tools' arguments by habit, having been trained on other agents.

The spellings are those of Claude Code, Codex, Gemini CLI, opencode and pi. One is translated only
where its meaning is certain. Anything else stays as it was written, and is then refused by name:
so does a second name for an argument that already has another value.
"""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

Given = dict[str, Any]

MAX_TIMEOUT_S = 24 * 3600


@dataclass(frozen=True)
class Spelling:
    """The habits that are known for one tool, or for one kind of object in its arguments."""

    names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # ours, and the others'
    remarks: tuple[str, ...] = ()  # they explain a call, and ask for nothing
    defaults: Mapping[str, object] = field(default_factory=dict)  # they ask for what happens anyway
    convert: Callable[[Given], None] = lambda _: None  # for what differs in more than its name
    lists: Mapping[str, "Spelling"] = field(default_factory=dict)  # of the objects in a list

    def translated(self, given: Given) -> Given:
        found = {name: one for name, one in given.items() if self._asks_something(name, one)}
        for ours, others in self.names.items():
            for other in others:
                if other in found:
                    _replace(found, other, ours, found[other])
        self.convert(found)
        for name, inner in self.lists.items():
            if isinstance(items := found.get(name), list):
                found[name] = [inner.translated(it) if isinstance(it, dict) else it for it in items]
        return found

    def _asks_something(self, name: str, value: object) -> bool:
        return value is not None and name not in self.remarks and value != self.defaults.get(name)


def _replace(given: Given, other: str, ours: str, value: object) -> None:
    if given.setdefault(ours, value) == value:
        del given[other]


def _whole_number(value: object) -> int | None:
    text = str(value).removesuffix(".0")
    return int(text) if text.isdecimal() and len(text) < 16 else None


def _line_range(given: Given) -> None:
    first, last = _whole_number(given.get("offset", 1)), _whole_number(given.get("end_line"))
    if first and last and first <= last:
        _replace(given, "end_line", "limit", last - first + 1)


def _only_edit(given: Given) -> None:
    match given.get("edits"):
        case [dict(edit)] if not given.keys() & (inner := _EDIT.translated(edit)).keys():
            del given["edits"]
            given.update(inner)


def _search_options(given: Given) -> None:
    if given.get("output_mode") in ("content", "files_with_matches"):
        _replace(given, "output_mode", "files_only", given["output_mode"] != "content")
    if isinstance(given.get("case_sensitive"), bool):
        _replace(given, "case_sensitive", "ignore_case", not given["case_sensitive"])
    if glob := _FILE_TYPES.get(str(given.get("type"))):
        _replace(given, "type", "glob", glob)


def _write_mode(given: Given) -> None:
    if given.get("mode") in ("a", "append"):
        _replace(given, "mode", "append", True)


def may_be_milliseconds(timeout: float) -> bool:
    """Whether a timeout is over a day as seconds, or is round thousands but not whole hours."""
    return timeout > MAX_TIMEOUT_S or (timeout % 1000 == 0 and timeout % 3600 != 0)


def _milliseconds(given: Given) -> None:
    """Other agents' `timeout` is in milliseconds. Under 10,000 it could well be either."""
    timeout = _whole_number(given.get("timeout")) or 0
    if timeout >= 10_000 and timeout % 1000 == 0 and may_be_milliseconds(timeout):
        given["timeout"] = _seconds(timeout)
    if milliseconds := _whole_number(given.get("timeout_ms")):
        _replace(given, "timeout_ms", "timeout", _seconds(milliseconds))


def _seconds(milliseconds: int) -> float:
    """A millisecond longer where the result could be taken for milliseconds in its turn."""
    return (milliseconds + may_be_milliseconds(milliseconds / 1000)) / 1000


def _command(given: Given) -> None:
    _milliseconds(given)
    match given.get("command"):
        case ["bash" | "/bin/bash", "-c" | "-lc", str(script)]:
            given["command"] = script
        case [_, *_] as words if all(isinstance(word, str) for word in words):
            given["command"] = shlex.join(words)


def _unlabelled_task(given: Given) -> None:
    if "prompt" in given and not given.get("description"):
        given["description"] = given.pop("prompt")


def _options(given: Given) -> None:
    if isinstance(given.get("options"), list):
        given["options"] = list(map(_option, given["options"]))


def _option(option: object) -> object:
    parts = ("label", "description", "preview")
    if isinstance(option, dict) and option.get("label") and option.keys() <= set(parts):
        return ": ".join(str(option[part]) for part in parts if option.get(part))
    return option


_FILE_TYPES = {
    **{name: f"*.{name}" for name in ("go", "java", "json", "sql", "swift", "toml")},
    **dict.fromkeys(("py", "python"), "*.{py,pyi}"),
    **dict.fromkeys(("ts", "typescript"), "*.{ts,tsx,cts,mts}"),
    **dict.fromkeys(("md", "markdown"), "*.{md,markdown,mdx}"),
    "js": "*.{js,jsx,cjs,mjs,vue}",
    "rust": "*.rs",
    "yaml": "*.{yaml,yml}",
}
_WHY = ("description", "explanation", "justification")
_FILE = {"path": ("file_path", "filePath", "absolute_path", "target_file", "filename", "file")}
_FOLDER = {"path": ("dir_path", "directory", "target_directory")}
_JOB = {"id": ("job_id", "task_id", "shell_id")}
_BACKGROUND = {"background": ("run_in_background", "is_background")}
_EDIT = Spelling(
    {
        "old_string": ("oldString", "oldText", "old_text", "old_str"),
        "new_string": ("newString", "newText", "new_text", "new_str"),
        "replace_all": ("replaceAll", "allow_multiple"),
    }
)
_TODO = Spelling({"content": ("description", "step")}, ("activeForm", "id", "priority"))
_QUESTION = Spelling(
    {"multiple": ("multiSelect", "multi_select")}, ("header", "id"), {"type": "choice"}, _options
)

SPELLINGS = {
    "read_file": Spelling(_FILE | {"offset": ("start_line",)}, _WHY, convert=_line_range),
    "write_file": Spelling(
        _FILE | {"content": ("contents", "file_text")}, _WHY, {"mode": "w"}, _write_mode
    ),
    "edit_file": Spelling({**_FILE, **_EDIT.names}, (*_WHY, "instruction"), convert=_only_edit),
    "apply_patch": Spelling({"patch": ("input", "patchText", "diff")}, _WHY),
    "delete": Spelling(_FILE, _WHY, {"recursive": True}),
    "ls": Spelling(_FOLDER, _WHY, {"ignore": [], "recursive": False}),
    "glob": Spelling(
        _FOLDER | {"pattern": ("glob_pattern",)},
        _WHY,
        {"case_sensitive": True, "respect_git_ignore": True},
    ),
    "grep": Spelling(
        {
            "path": (*_FOLDER["path"], *_FILE["path"]),
            "glob": ("include", "include_pattern"),
            "ignore_case": ("-i", "ignoreCase", "case_insensitive"),
            "literal": ("-F", "fixed_strings"),
            "context": ("-C",),
            "before": ("-B",),
            "after": ("-A",),
            "files_only": ("-l", "names_only"),
            "limit": ("head_limit", "total_max_matches", "max_results"),
        },
        _WHY,
        {
            "-n": True,
            "-o": False,
            "multiline": False,
            "no_ignore": False,
            "offset": 0,
            "head_limit": 0,
        },
        _search_options,
    ),
    # The whole page is returned, so the model can answer its own `prompt`.
    "webfetch": Spelling({}, (*_WHY, "prompt"), {"format": "markdown", "offset": 0}),
    "execute": Spelling(
        _BACKGROUND
        | {"command": ("cmd",), "workdir": ("cwd", "working_directory", *_FOLDER["path"])},
        _WHY,
        {
            "login": False,
            "tty": False,
            "shell": "bash",
            "sandbox_permissions": "use_default",
            "dangerouslyDisableSandbox": False,
        },
        _command,
    ),
    "task": Spelling(_BACKGROUND | {"subagent_type": ("agent_type",)}, convert=_unlabelled_task),
    "stop_job": Spelling(_JOB),
    "send_to_job": Spelling(_JOB),
    "wait_jobs": Spelling(convert=_milliseconds),
    "write_todos": Spelling(
        {"todos": ("plan",)}, ("explanation",), {"merge": False}, lists={"todos": _TODO}
    ),
    "question": Spelling(lists={"questions": _QUESTION}),
    "skill": Spelling({"name": ("skill",)}, defaults={"args": ""}),
    "remember": Spelling({"note": ("fact",)}),
}
