"""Which files and programs belong to a goal's check. It goes by the command's words and by common
names, so it is a guess: it decides what is reported, and never what is allowed."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress

from reprise.actors.permissions.commands import is_read_only
from reprise.actors.permissions.shell import program_names
from reprise.actors.protocol.files import ABSENT, FileState, Rename, Step, escape_path
from reprise.actors.protocol.goals import CheckFile
from reprise.actors.runtime.files import is_within

# By relative path: a file's state before the work, and now.
Changes = dict[str, tuple[FileState, FileState]]

_MOST_FILES = 200
_UNREAD = FileState(kind="file")
_NEW_TEST = FileState(kind="absent", mode=1)  # so that its later edits are not reported either
_RUNNER = re.compile(r"(ba|da|z|k)?sh|source|\.|python[\d.]*|node|ruby|perl|php|tsx|run|bats|make")
_TEST = re.compile(
    r"(^|/)(tests?|specs?|__tests__|__snapshots__|testdata|e2e)(/|$)"
    r"|(^|/)(tests?[_.-][^/]*|[^/]*([_.-](test|spec)s?|Tests?)\.\w+)$"
)
_EXPECTED = re.compile(r"expected|golden|\.snap$", re.IGNORECASE)
_CONFIGURATION = re.compile(
    r"conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|setup\.cfg|pyproject\.toml"
    r"|\.coveragerc|\.?mypy\.ini|\.?ruff\.toml|\.flake8|sitecustomize\.py"
    r"|(GNUm|[Mm])akefile|.*\.mk|[Jj]ustfile|Taskfile\.ya?ml|Rakefile|CMakeLists\.txt|\.rspec"
    r"|package\.json|tsconfig.*\.json|\.mocharc.*|\.eslintrc.*|\.golangci\..*|phpunit\.xml.*"
    r"|(jest|vitest|playwright|cypress|karma|eslint)\.(conf|setup).*"
    r"|Cargo\.toml|pom\.xml|build\.gradle.*"
    r"|(run[_-]?)?(check|verify|lint|tests?|ci)([_-].*)?\.(ba)?sh"
)


def changes_after(changes: Changes, steps: Iterable[Step], command: str, folder: str) -> Changes:
    """Add the steps that touch the check's files. A new test is ordinary work, so it is left out,
    but a new script or configuration file can change what the check does."""
    found = dict(changes)
    scripts, runs_code = _scripts(command, folder), not is_read_only(command)
    for whole, before, after in _states(steps):
        path = escape_path(os.path.relpath(whole, folder))
        is_setup = any(is_within(one, path) for one in scripts) or (
            runs_code and _CONFIGURATION.fullmatch(os.path.basename(path))
        )
        is_test = _EXPECTED.search(path) or (runs_code and _TEST.search(path))
        if path in found:
            found[path] = (found[path][0], after)
        elif "folder" in (before.kind, after.kind):
            continue
        elif is_setup or (is_test and len(found) < _MOST_FILES):
            found[path] = (before if is_setup or before != ABSENT else _NEW_TEST, after)
    return found


def changed_files(changes: Changes) -> tuple[CheckFile, ...]:
    """A file that is as it was before the work is left out."""
    return tuple(
        CheckFile(
            path=path,
            change="deleted" if after == ABSENT else "created" if before == ABSENT else "edited",
        )
        for path, (before, after) in sorted(changes.items())
        if before != _NEW_TEST and (before != after or before == _UNREAD)
    )


def missing_program(command: str, output: str, folder: str) -> str | None:
    """After exit status 127: a program that the command names and the shell did not find, unless
    it is a path in the workspace, which the model may be meant to create."""
    programs = {os.path.basename(name) for name in program_names(command)}
    for word in _words(command):
        is_ours = "/" in word and is_within(os.path.normpath(os.path.join(folder, word)), folder)
        said = "" if "/" in word else "(?!No such file)"  # which is said of a script for bash
        is_named = re.search(rf"bash: (\S+ \d+: )?{re.escape(word)}: {said}", output)
        if os.path.basename(word) in programs and is_named and not is_ours:
            return word
    return None


def _states(steps: Iterable[Step]) -> Iterator[tuple[str, FileState, FileState]]:
    for step in steps:
        if isinstance(step, Rename):
            yield step.source, _UNREAD, ABSENT
            yield step.path, ABSENT, _UNREAD
        else:
            yield step.path, step.before, step.after


def _words(command: str) -> list[str]:
    """With a quoted text both whole and in words, since it may be a path or a command."""
    with suppress(ValueError):
        lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        return [part for word in lexer for part in dict.fromkeys((word, *word.split()))]
    return command.split()


def _scripts(command: str, folder: str) -> set[str]:
    """The files that the command runs itself, or gives to an interpreter."""
    programs = {os.path.basename(name) for name in program_names(command)}
    scripts, base, previous = set(), folder, ""
    for word in _words(command):
        is_program = "/" in word and os.path.basename(word) in programs
        if previous == "make" and "-f" not in command.split():
            previous = ""  # a target follows, which is no script
        if previous == "cd":
            base = os.path.join(base, word)
        elif is_program or (_RUNNER.fullmatch(os.path.basename(previous)) and word[:1] != "-"):
            scripts.add(os.path.relpath(os.path.realpath(os.path.join(base, word)), folder))
        if word[:1] != "-":
            previous = word
    return scripts
