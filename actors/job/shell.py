"""The script around a command, which gives it the variables of earlier commands and reports the
folder and the variables that it leaves."""

import fcntl
import os
import re
import shlex
from contextlib import suppress

import trio

from reprise.actors.protocol.job import ShellChanges, pack_environment, unpack_environment

_SCRIPT_VARIABLE = "REPRISE_SHELL"
_FIRST_DESCRIPTOR = 171  # far from the numbers that scripts choose for themselves
_MAX_REPORT_BYTES = 8 << 20
_END = b"\0\0\0"
_NAME = re.compile(r"[A-Za-z_]\w*|BASH_FUNC_(?P<function>[\w.:-]+)%%", re.ASCII)
_NOT_CARRIED = re.compile(r"_|PWD|SHLVL|SHELLOPTS|BASHOPTS|REPRISE_(OWNER|SHELL|GIT_GUARD)")

# A command may replace the EXIT trap, so the report is also made at its end, by `exit`, and at the
# failure that `set -e` ends it for. The last one counts. A subshell makes none.
# Each report starts a program, so the trap makes none after the one at the command's end.
# A virtual environment's `deactivate` is exported, since it would otherwise be lost.
_REPORTER = r"""
__reprise_report() {{
  set -- "$?"
  if [ "${{BASHPID:-$$}}" = "$$" ]; then
    if declare -F deactivate >/dev/null; then
      export -f deactivate; eval 'export PWD ${{!_OLD_VIRTUAL_@}}'
    fi
    {{ command pwd -P || command echo "$PWD"; command printf '\0'
      /usr/bin/env -0 && command printf '\0\0'; }} >&{descriptor} || :
  fi
  return "$1"
}}
__reprise_end() {{ __reprise_report && :; set -- "$?"; __reprise_ended=yes; return "$1"; }}
__reprise_report
trap '{{ [ "${{__reprise_ended-}}" ] || __reprise_report && :; }} 2>/dev/null' EXIT
trap '{{ case $- in *e*) __reprise_report || :;; esac; }} 2>/dev/null' ERR
exit() {{ {{ __reprise_report && :; }} 2>/dev/null; builtin exit "$@"; }}
"""
_RUN = f'eval "${_SCRIPT_VARIABLE}"; eval "$__reprise_command"'
_RUN_AND_REPORT = _RUN + "; { __reprise_end && :; } 2>/dev/null"


class Shell:
    """Builds a command's shell, and reads its reports.

    Carried variables are set by the shell itself, so none reaches a program that starts it, such as
    the sandbox's. Reports come through a pipe, so no value is written to a disk.
    """

    def __init__(self, carried: ShellChanges, *, reports: bool) -> None:
        self._carried = carried
        self._received = b""
        self._pipe: int | None = None
        self.descriptors: tuple[int, ...] = ()  # for the shell to inherit
        if reports:
            self._pipe, write_end = os.pipe()
            os.set_blocking(self._pipe, False)
            self.descriptors = (fcntl.fcntl(write_end, fcntl.F_DUPFD_CLOEXEC, _FIRST_DESCRIPTOR),)
            os.close(write_end)

    def wrap(self, shell: str, command: str, environment: dict[str, str]) -> list[str]:
        """Return the arguments that run `command`, and add what they need to `environment`."""
        lines = [_unset(name) for name in self._carried.unset]
        lines += [_export(*pair) for pair in unpack_environment(self._carried.exported).items()]
        reports = bool(self.descriptors) and os.path.basename(shell) == "bash"
        if not lines and not reports:
            return [shell, "-c", command]
        lines.insert(0, f"unset {_SCRIPT_VARIABLE}; __reprise_command=$1; shift")
        if reports:
            lines.append(_REPORTER.format(descriptor=self.descriptors[0]))
        environment[_SCRIPT_VARIABLE] = "\n".join(lines)
        return [shell, "-c", _RUN_AND_REPORT if reports else _RUN, shell, command]

    async def read_reports(self) -> None:
        """Call it once the shell has started."""
        for descriptor in self.descriptors:
            os.close(descriptor)
        while self._pipe is not None and self._read():
            await trio.lowlevel.wait_readable(self._pipe)

    def changes(self) -> ShellChanges | None:
        """What the command changed, or None if its shell was replaced or killed before it said."""
        self._read()
        reports = self._received.split(_END)[:-1]
        if len(reports) < 2:
            return None
        before, after = (_variables(report) for report in (reports[0], reports[-1]))
        exported = {name: value for name, value in after.items() if before.get(name) != value}
        return ShellChanges(
            folder=reports[-1].partition(b"\0")[0].removesuffix(b"\n"),
            exported=pack_environment(exported),
            unset=tuple(name for name in before if name not in after),
        )

    def close(self) -> None:
        if self._pipe is not None:
            os.close(self._pipe)

    def _read(self) -> bool:
        """Read all that waits, and say whether more may come."""
        with suppress(BlockingIOError):
            while self._pipe is not None and (data := os.read(self._pipe, 1 << 16)):
                if len(self._received) > _MAX_REPORT_BYTES:
                    return False
                self._received += data
            return False
        return True


def _variables(report: bytes) -> dict[str, str]:
    pairs = unpack_environment(report.partition(b"\0")[2]).items()
    return {
        name: value
        for name, value in pairs
        if _NAME.fullmatch(name) and not _NOT_CARRIED.fullmatch(name)
    }


def _function(name: str) -> str | None:
    return found["function"] if (found := _NAME.fullmatch(name)) else None


def _export(name: str, value: str) -> str:
    if function := _function(name):
        return f"eval {shlex.quote(f'function {function} {value}')}; export -f {function}"
    return f"export {name}={shlex.quote(value)}"


def _unset(name: str) -> str:
    return f"unset -f {function}" if (function := _function(name)) else f"unset -v {name}"
