"""Knowing the folders of dependencies and caches, which a tool fills again by itself."""

FOLDERS = frozenset(
    {"node_modules", "bower_components", ".pnpm-store", ".npm", ".next", ".nuxt", ".svelte-kit"}
    | {"__pycache__", ".venv", "site-packages", ".tox", ".nox", ".hypothesis", ".pytest_cache"}
    | {".mypy_cache", ".ruff_cache", ".turbo", ".parcel-cache", ".gradle", ".dart_tool"}
    | {".zig-cache", ".ccache", ".cache"}
)
MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg")  # a folder with another name says so with one of these
