"""The folder and the variables that carry over from one command to the next."""

import os
import re
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field

from reprise.actors.conversation.prompt import reminders
from reprise.actors.conversation.services import Services
from reprise.actors.permissions.commands import is_read_only, understand
from reprise.actors.permissions.shell import NotPlain
from reprise.actors.protocol.job import ShellChanges, pack_environment, unpack_environment
from reprise.actors.runtime.message import Value
from reprise.actors.secrets.values import secrets_in
from reprise.actors.text.safe_text import clean, one_line

Variables = dict[str, str | None]  # None for one that was unset

_SLOT = "shell_state"
_MAX_VARIABLE_BYTES = 50_000  # quoted, they must fit in one variable of 128 KiB
# These cannot change which code a command runs.
_HARMLESS = re.compile(
    r"OLDPWD|PS1|TZ|LANG|LC_[A-Z]+|CI|PORT|NO_COLOR|VIRTUAL_ENV(_PROMPT)?|_OLD_VIRTUAL_\w+"
    r"|BASH_FUNC_deactivate%%|GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL|DATE)"
)
_NAMES_FILES = re.compile(r"\w*PATH|LD_\w+|BASH_ENV|\w*HOME|GIT_(DIR|WORK_TREE)")
_START_NOTHING = frozenset({"which", "type", "echo", "cd", "pwd"})
_ABSOLUTE_CD = re.compile(r"""\s*cd\s+(/[\w./@+-]*|'/[^']*'|"/[^"$`\\]*")\s*(&&[^;|&\n]*)*""")
_CHANGES_SHELL = re.compile(r"\b(cd|pushd|export|unset|source)\b")
_AT_WORKSPACE = "Commands start in the workspace."


class _SavedShell(Value):
    """Values are never saved, since any of them may be a secret."""

    workspace: str
    folder: str | None = None
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class ShellStart:
    """How one command is to start."""

    folder: str | None  # the one that it is judged by; None for the workspace
    actual_folder: str | None = None  # an empty one, in place of a folder that is gone
    keeps_folder: bool = True  # whether later commands start where it ends
    confined: bool = False
    variables: Variables = field(default_factory=dict)
    unreviewed: tuple[str, ...] = ()  # what its variables change, that no card has shown
    notes: tuple[str, ...] = ()

    def with_notes(self, output: str) -> str:
        return "\n".join([output, *(f"[{note}]" for note in self.notes)]).lstrip("\n")


class ShellState:
    """What earlier commands left behind: the model's, or the user's own, which is not saved.

    Variables from inside and from outside the sandbox are kept apart, and neither kind crosses.
    Unless the mode lets every command run, a variable that could change what a command does is
    either left out or named in `ShellStart.unreviewed`, which makes the command ask.
    """

    def __init__(self, services: Services, *, is_users: bool = False) -> None:
        self._services = services
        self._is_users = is_users
        self._workspace = ""
        self._folder: str | None = None
        self._handles: dict[str, int] = {}  # open folders, by which one that is renamed is found
        self._variables: dict[bool, Variables] = {False: {}, True: {}}  # by confinement
        self._reviewed: set[str] = set()
        self._names_inside: dict[str, str] = {}  # what the sandbox calls the folder
        self._lost: tuple[str, ...] = ()

    def load(self) -> None:
        self._follow_workspace()
        saved = self._services.journal.get(_SLOT, _SavedShell)
        if saved is not None:
            self._lost = saved.names
            self._move(saved.folder if saved.workspace == self._workspace else None)

    def remind(self) -> None:
        """Keeps the model's idea of its shell true after a restart, a rewind or a compaction."""
        self._follow_workspace()
        journal = self._services.journal
        text = " ".join([self._where(), *self._take_losses()])
        if told := reminders.if_changed(journal.reminders, _SLOT, text, assumed=_AT_WORKSPACE):
            journal.append(told)

    def plan(self, command: str, workdir: str | None = None, *, confined: bool) -> ShellStart:
        """`workdir` is a real folder for this command alone."""
        self._follow_workspace()
        notes, actual = self._take_losses(), None
        if self._folder and not os.path.isdir(self._folder):
            notes.append(self._leave_missing_folder())
            # Meant for another folder, `rm *` must not run in the workspace.
            if not workdir and not self._folder and not is_read_only(command):
                actual = self._empty_folder()
        folder = workdir or self._folder
        if _ABSOLUTE_CD.fullmatch(command) and not workdir:  # where it starts makes no difference
            folder = None
        if folder in (None, self._workspace) and not os.path.isdir(self._workspace):
            notes.append(self._missing_workspace())
            actual = self._empty_folder()
        if actual:
            notes.append("This command started in an empty temporary folder.")
            folder = actual if ".." in command else None
        variables, unreviewed = self._variables_for(command, confined, notes)
        return ShellStart(
            folder=None if folder == self._workspace else folder,
            actual_folder=actual,
            keeps_folder=not workdir,
            confined=confined,
            variables=variables,
            unreviewed=unreviewed,
            notes=tuple(notes),
        )

    def carried(self, start: ShellStart, *, confined: bool) -> ShellChanges:
        """Call it once the command is allowed. The mode may have changed while it waited."""
        variables = start.variables
        if confined != start.confined:
            variables = self._variables[True] if confined else {}
        elif self._asks() and self._services.delegation is None:
            self._reviewed |= set(start.unreviewed)
        exported = {name: value for name, value in variables.items() if value is not None}
        unset = tuple(name for name in variables if name not in exported)
        return ShellChanges(exported=pack_environment(exported), unset=unset)

    def update(
        self, command: str, start: ShellStart, changes: ShellChanges | None, *, confined: bool
    ) -> list[str]:
        """Take over what a command left, and return what the model should be told."""
        if changes is None:
            unkept = "Any change that it made to the folder or the variables was not kept."
            return [unkept] if _CHANGES_SHELL.search(command) else []
        notes = self._keep_variables(changes, confined)
        folder, before = os.fsdecode(changes.folder), self._folder
        if confined:  # a sandbox has its own /tmp
            name, folder = folder, self._services.real_path(folder)
            self._names_inside = {folder: name}
        if start.keeps_folder and folder != start.actual_folder:
            if clean(folder) != folder or not os.path.isabs(folder):
                notes.append("Its folder was not kept, since the name is not valid text.")
            elif os.path.isdir(folder):
                self._move(os.path.realpath(folder))
            elif folder != self._workspace:
                notes.append(f"The folder {folder} is gone, or is not visible outside the command.")
                self._move(None)
        if self._folder != before:
            notes.append(self._where())
        self._save()
        return notes

    def _keep_variables(self, changes: ShellChanges, confined: bool) -> list[str]:
        exported = unpack_environment(changes.exported)
        for name, value in exported.items():
            self._services.mask.add(secrets_in(name, value))
        variables = self._variables[confined] | exported | dict.fromkeys(changes.unset)
        given = self._services.environment
        variables = {name: one for name, one in variables.items() if one != given.get(name)}
        if len(repr(variables).replace("'", "'\"'\"'").encode()) > _MAX_VARIABLE_BYTES:
            return [f"Its variables were not kept: at most {_MAX_VARIABLE_BYTES:,} bytes are."]
        self._variables[confined] = variables
        self._reviewed -= {_shown(name, value) for name, value in exported.items()}
        return []

    def _variables_for(
        self, command: str, confined: bool, notes: list[str]
    ) -> tuple[Variables, tuple[str, ...]]:
        variables = self._variables[confined]
        if others := _names(self._variables[not confined].keys() - variables.keys()):
            side = "outside" if confined else "inside"
            notes.append(f"It did not get what was exported {side} the sandbox: {_list(others)}.")
        harmless = {name: one for name, one in variables.items() if _HARMLESS.fullmatch(name)}
        if self._is_users or not self._asks() or variables == harmless:
            return variables, ()
        programs = _programs(command)
        replaced = self._replaced(programs, variables)
        shown = [_shown(name, one) for name, one in variables.items() if name not in harmless]
        is_planning = self._services.publisher.state.mode == "read-only"
        if not is_read_only(command) or re.search(r"\$[\w{]", command):
            return variables, tuple(one for one in replaced + shown if one not in self._reviewed)
        if replaced and not is_planning:  # it only seems to read, so it asks every time
            return variables, tuple(replaced + shown)
        if programs <= _START_NOTHING and not replaced and "PATH" in variables:
            harmless["PATH"] = variables["PATH"]
        left_out = variables.keys() - harmless.keys()
        if replaced or ("git" in programs and any(one.startswith("GIT_") for one in left_out)):
            notes.append(f"It needed no approval, so it ran without {_list(_names(left_out))}.")
        return harmless, ()

    def _replaced(self, programs: set[str], variables: Variables) -> list[str]:
        """A sentence for each program that the carried PATH finds somewhere else."""
        usual = self._services.environment.get("PATH", os.defpath)
        path = variables.get("PATH", usual) or ""
        added = set(path.split(os.pathsep)) - set(usual.split(os.pathsep))
        if relative := sorted(one for one in added if not os.path.isabs(one)):
            return [f"{name} may be in {relative[0] or '.'}" for name in sorted(programs)]
        found = {name: shutil.which(name, path=path) for name in sorted(programs)}
        return [
            f"{name} is {file}"
            for name, file in found.items()
            if file and file != shutil.which(name, path=usual)
        ]

    def _asks(self) -> bool:
        """A subagent is not told the mode."""
        services = self._services
        is_free = services.publisher.state.mode in ("auto", "sandboxed")
        return services.delegation is not None or not is_free

    def _where(self) -> str:
        if self._is_users:
            return f"The user's ! commands now start in {self._folder or 'the workspace'}."
        if self._folder is None:
            return _AT_WORKSPACE
        names = self._names_inside if self._services.is_confined else {}
        name = names.get(self._folder, self._folder)
        return (
            f"Commands now start in {name}. Relative paths in workdir and in the file "
            "tools still start at the workspace."
        )

    def _take_losses(self) -> list[str]:
        lost, self._lost = self._lost, ()
        if not lost:
            return []
        self._save()
        return [f"The shell was restarted, and lost what commands had exported: {_list(lost)}."]

    def _follow_workspace(self) -> None:
        workspace = os.path.realpath(self._services.folder)
        if workspace != self._workspace and (not self._workspace or os.path.isdir(workspace)):
            self._workspace = workspace
            self._move(None)

    def _move(self, folder: str | None) -> None:
        self._folder = None if folder == self._workspace else folder
        wanted = {self._workspace, self._folder or self._workspace}
        for name in self._handles.keys() - wanted:
            os.close(self._handles.pop(name))
        for name in wanted - self._handles.keys():
            with suppress(OSError):
                self._handles[name] = os.open(name, os.O_RDONLY | os.O_DIRECTORY)

    def _new_name(self, folder: str) -> str | None:
        """Only Linux says what a folder was renamed to."""
        with suppress(OSError, KeyError):
            name = os.readlink(f"/proc/self/fd/{self._handles[folder]}")
            return name if os.path.isdir(name) and clean(name) == name else None
        return None

    def _leave_missing_folder(self) -> str:
        old = self._folder or ""
        new = self._new_name(old)
        self._move(new if os.path.isdir(self._workspace) else None)
        self._save()
        return f"The folder {old} was {_fate(new)}. {self._where()}"

    def _missing_workspace(self) -> str:
        return (
            f"The workspace {self._workspace} was {_fate(self._new_name(self._workspace))}. Tell "
            "the user, who can put it back, or open this session from another folder."
        )

    def _empty_folder(self) -> str:
        from reprise.actors.sandbox.bounds import temporary_folder

        services = self._services
        folder = temporary_folder(services.home.runs / services.run, services.top_session)
        return tempfile.mkdtemp(prefix="empty-", dir=folder)

    def _save(self) -> None:
        if not self._is_users:
            names = _names(self._variables[False].keys() | self._variables[True].keys())
            saved = _SavedShell(workspace=self._workspace, folder=self._folder, names=names)
            wanted = saved if names or self._folder else None
            if wanted != self._services.journal.get(_SLOT, _SavedShell):
                self._services.journal.put(_SLOT, wanted)


def _fate(new_name: str | None) -> str:
    return f"renamed to {new_name}" if new_name else "removed or renamed"


def _programs(command: str) -> set[str]:
    try:
        return {words[0].text for words in understand(command).commands if words}
    except NotPlain:  # such a line never runs unasked
        return set()


def _names(names: set[str]) -> tuple[str, ...]:
    """Those that are worth a mention."""
    return tuple(sorted(one for one in names if not re.match("OLDPWD|PS1|_|.*deactivate", one)))


def _list(names: tuple[str, ...]) -> str:
    return one_line(", ".join(names), 300)


def _shown(name: str, value: str | None) -> str:
    """A reason may be saved and read by the model, so it quotes no value that may be a secret."""
    if value is None or not _NAMES_FILES.fullmatch(name):
        return f"{name} is {'unset' if value is None else 'set'}"
    return f"{name}={value}"
