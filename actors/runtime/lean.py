"""Importing less. Libraries load all of themselves, and of what they might want, whatever is used;
that was over a third of the start-up time, and stays in memory.

Whatever is put off here still loads when it is first touched, so a library that changes costs time
and nothing else. Only Reprise's own processes may call these: they change the whole interpreter.
"""

import importlib
import importlib.util
import sys
from collections.abc import Mapping
from threading import RLock
from typing import Any

_METADATA = "importlib.metadata"


def put_off(name: str, homes: Mapping[str, str] | None = None) -> None:
    """Let `import name` succeed without running the module, until something needs it. A package's
    submodules can be imported meanwhile, and so can the names whose submodules `homes` gives."""
    spec = None if name in sys.modules else importlib.util.find_spec(name)
    if spec is None or spec.loader is None:
        return
    loader, module = spec.loader, importlib.util.module_from_spec(spec)
    running, has_begun = RLock(), False  # another thread waits until it is whole

    def find(attribute: str) -> Any:
        nonlocal has_begun
        if attribute.startswith("__") and attribute not in ("__all__", "__version__"):
            raise AttributeError(attribute)
        home = (homes or {}).get(attribute)
        if home and (found := getattr(_submodule(name, home), attribute, None)):
            setattr(module, attribute, found)
        elif not (spec.submodule_search_locations and _submodule(name, attribute)):
            with running:
                if not has_begun:
                    has_begun = True
                    loader.exec_module(module)
                    if vars(module)["__getattr__"] is find:
                        del module.__getattr__
                elif vars(module).get("__getattr__") is find:  # it asks for a name of its own
                    raise AttributeError(attribute)
        return getattr(module, attribute)

    vars(module)["__getattr__"] = find
    sys.modules[name] = module
    parent, _, last = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], last, module)


def load(name: str) -> None:
    """Import a module now, even if it was put off."""
    hasattr(importlib.import_module(name), "__all__")


def _submodule(package: str, name: str) -> object:
    if not name.islower():  # some file systems would take `Text` for text.py
        return None
    try:
        return importlib.import_module(f"{package}.{name}")
    except ModuleNotFoundError:
        return None


def forgo(*names: str) -> None:
    """Make these look as if they were not installed, to a library that can do without them."""
    for name in names:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]


def begin() -> None:
    """What every command does before it imports a library."""
    _put_off_dataclass_methods()
    _put_off_package_metadata()
    for library in ("idna", "tomllib", "trio_websocket"):
        put_off(library)


def _put_off_package_metadata() -> None:
    """trio-websocket asks it only for trio's version. pydantic would search that of every installed
    package for plugins, and a tracing plugin that happened to be there would see every message."""
    put_off(_METADATA)
    metadata = sys.modules[_METADATA]

    def whole() -> Any:
        load(_METADATA)
        return metadata

    def entry_points(**wanted: str) -> Any:
        return () if wanted == {"group": "pydantic"} else whole().entry_points(**wanted)

    def version(distribution_name: str) -> Any:
        is_trio = distribution_name == "trio" and "trio" in sys.modules
        return sys.modules["trio"].__version__ if is_trio else whole().version(distribution_name)

    vars(metadata).setdefault("entry_points", entry_points)
    vars(metadata).setdefault("version", version)


def _put_off_dataclass_methods() -> None:
    """Before Python 3.13, a frozen dataclass compiles its six methods one by one, and most are
    never called. For ours and the libraries', that was an eighth of the start-up time."""
    import dataclasses

    create = getattr(dataclasses, "_create_fn", None)
    if create is None or sys.version_info >= (3, 13):
        return

    def create_when_called(name: str, *source: Any, **options: Any) -> Any:
        if name == "__init__":  # its signature is looked at
            return create(name, *source, **options)
        compiled = None

        def method(*arguments: Any) -> Any:
            nonlocal compiled
            compiled = compiled or create(name, *source, **options)
            return compiled(*arguments)

        method.__name__ = name
        return method

    vars(dataclasses)["_create_fn"] = create_when_called
