"""Importing less. Libraries load all of themselves, and of what they might want, whatever is used;
that was over a third of the start-up time, and stays in memory.

Whatever is put off here still loads when it is first touched, so a library that changes costs time
and nothing else. Only Reprise's own processes may call these: they change the whole interpreter.
"""

import importlib
import importlib.util
import sys
from collections.abc import Mapping
from typing import Any


def put_off(name: str, homes: Mapping[str, str] | None = None) -> None:
    """Let `import name` succeed without running the module, until something needs it. A package's
    submodules can be imported meanwhile, and so can the names whose submodules `homes` gives."""
    spec = None if name in sys.modules else importlib.util.find_spec(name)
    if spec is None or spec.loader is None:
        return
    loader, module = spec.loader, importlib.util.module_from_spec(spec)

    def find(attribute: str) -> Any:
        if attribute.startswith("__") and attribute not in ("__all__", "__version__"):
            raise AttributeError(attribute)
        home = (homes or {}).get(attribute)
        if home and (found := getattr(_submodule(name, home), attribute, None)):
            setattr(module, attribute, found)
        elif not (spec.submodule_search_locations and _submodule(name, attribute)):
            del module.__getattr__
            loader.exec_module(module)
        return getattr(module, attribute)

    vars(module)["__getattr__"] = find
    sys.modules[name] = module
    parent, _, last = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], last, module)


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


def without_pydantic_plugins() -> None:
    """Looking for them reads the metadata of every installed package. And a tracing plugin that
    happened to be installed would be shown every message."""
    put_off("importlib.metadata")
    metadata = vars(sys.modules["importlib.metadata"])
    is_stand_in = metadata.setdefault("entry_points", None) is None  # the loader imports the name
    from pydantic.plugin import _loader

    _loader._plugins = {}
    if is_stand_in:
        del metadata["entry_points"]


def put_off_dataclass_methods() -> None:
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
