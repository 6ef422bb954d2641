"""Imports an extension into this process, which then serves no other."""

import importlib
import importlib.util
import os
import pkgutil
import sys
import traceback
from functools import cache
from pathlib import Path
from typing import Any

from reprise.actors.extension.api import Extension, Failed
from reprise.actors.protocol.job import ProcessContext, unpack_environment
from reprise.actors.protocol.plugins import LoadExtension
from reprise.actors.runtime.child_processes import MARKER, note_leader

_OURS = str(Path(__file__).parent)


def enter_process_context(where: ProcessContext, run_folder: Path) -> None:
    """Take on the conversation's folder and environment.

    The process gets its own POSIX session, so that what it starts can be ended even if it is
    killed. It is recorded as a command is, since code that never yields would not see its mailbox
    close.
    """
    os.setsid()
    note_leader(os.getpid(), run_folder, where.session)
    os.chdir(where.folder)
    os.environ.clear()
    os.environ.update(unpack_environment(where.environment))
    os.environ.update({"PWD": where.folder, MARKER: f"{run_folder.name}/{where.session}"})


def silence() -> None:
    with open(os.devnull, "wb") as nowhere:
        for stream in (1, 2):
            os.dup2(nowhere.fileno(), stream)


def load(source: str) -> Extension:
    if source.endswith(".py"):
        found: object = _run_file(Path(source))
    else:
        found = pkgutil.resolve_name(source)
    extension = getattr(found, "extension", found)
    if not isinstance(extension, Extension):
        raise Failed("it has no `extension = Extension()`")
    return extension


def _run_file(path: Path) -> object:
    if not path.is_file():
        raise Failed(f"there is no file {path}")
    spec = importlib.util.spec_from_file_location("reprise_extension", path)
    assert spec is not None and spec.loader is not None
    sys.dont_write_bytecode = True  # it may lie in the user's repository
    sys.path.append(str(path.parent))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def explain(error: BaseException) -> str:
    """What went wrong, and on which line."""
    if isinstance(error, Failed):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [one for one in frames if not one.filename.startswith((_OURS, "<"))]
    placed = theirs and not isinstance(error, SyntaxError)
    place = f" ({Path(theirs[-1].filename).name}:{theirs[-1].lineno})" if placed else ""
    return f"{type(error).__name__}: {error}{place}"


def poll(loaded_by: str, run_folder: str, check: str, arguments: dict[str, Any]) -> object:
    """One check of a watch. A job actor calls it by name."""
    _prepare(loaded_by, run_folder)
    return pkgutil.resolve_name(check)(**arguments)


@cache
def _prepare(loaded_by: str, run_folder: str) -> None:
    request = LoadExtension.model_validate_json(loaded_by)
    enter_process_context(request.process_context, Path(run_folder))
    silence()
    load(request.source)
