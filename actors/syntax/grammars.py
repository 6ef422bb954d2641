"""The languages that tree-sitter parses. Each grammar is loaded when a file first needs it."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Query

MAX_PARSED_BYTES = 4 * 1024 * 1024
_PARSE_WITHIN_S = 3.0
_PIECE_BYTES = 4096


@dataclass
class Grammar:
    """One language. Its definitions are the nodes of its `types`, and what `patterns` captures."""

    package: str
    types: str
    patterns: str = ""
    function: str = "language"

    @cached_property
    def language(self) -> "Language":
        from tree_sitter import Language

        return Language(getattr(import_module(f"tree_sitter_{self.package}"), self.function)())

    @cached_property
    def definitions(self) -> "Query":
        from tree_sitter import Query

        types = " ".join(f"({name})" for name in self.types.split())
        return Query(self.language, f"[{types}] @definition {self.patterns}")

    def parse(self, source: bytes) -> "Node | None":
        """None if it is too large, or takes too long, as text in another language can. The source
        is handed over in pieces, which also lets other threads run."""
        from tree_sitter import Parser

        if len(source) > MAX_PARSED_BYTES:
            return None
        deadline = time.thread_time() + _PARSE_WITHIN_S

        def read(at: int, _: object) -> bytes:
            return source[at : at + _PIECE_BYTES] if time.thread_time() < deadline else b""

        tree = Parser(self.language).parse(read)
        return tree.root_node if time.thread_time() < deadline else None


_JS = "function_declaration generator_function_declaration class_declaration method_definition"
_JS_PATTERNS = """
    [(variable_declarator value: [(arrow_function) (function_expression) (class)])
     (assignment_expression right: [(arrow_function) (function_expression) (class)])
     (pair value: [(arrow_function) (function_expression)])] @definition
    (export_statement (lexical_declaration (variable_declarator name: (identifier)) @definition))
"""
_TS = f"""{_JS} abstract_class_declaration interface_declaration type_alias_declaration
    enum_declaration internal_module function_signature method_signature"""
_TS_PATTERNS = f"{_JS_PATTERNS} (public_field_definition value: (arrow_function)) @definition"
_C = "function_definition type_definition preproc_function_def"
_C_PATTERNS = """
    [(struct_specifier body: (_)) (union_specifier body: (_)) (enum_specifier body: (_))
     (preproc_def value: (_))] @definition
"""
_PYTHON_CONSTANT = """
    ((assignment left: (identifier) @name) @definition (#match? @name "^_?[A-Z][A-Z0-9_]{2,}$"))
"""
_CLASSES = "class_declaration interface_declaration enum_declaration method_declaration"
_JAVA = f"{_CLASSES} record_declaration constructor_declaration"

_BY_ENDINGS = {
    "py pyi pyw": Grammar("python", "function_definition class_definition", _PYTHON_CONSTANT),
    "js jsx mjs cjs": Grammar("javascript", _JS, _JS_PATTERNS),
    "ts mts cts": Grammar("typescript", _TS, _TS_PATTERNS, "language_typescript"),
    "tsx": Grammar("typescript", _TS, _TS_PATTERNS, "language_tsx"),
    "go": Grammar("go", "function_declaration method_declaration type_spec type_alias const_spec"),
    "rs": Grammar(
        "rust",
        "function_item function_signature_item struct_item enum_item union_item trait_item "
        "impl_item type_item const_item static_item macro_definition",
        "(mod_item body: (_)) @definition",
    ),
    "java": Grammar("java", f"{_JAVA} annotation_type_declaration"),
    "c": Grammar("c", _C, _C_PATTERNS),
    "h cc cpp cxx hh hpp hxx": Grammar(
        "cpp", f"{_C} alias_declaration", f"{_C_PATTERNS} (class_specifier body: (_)) @definition"
    ),
    "cs": Grammar("c_sharp", f"{_JAVA} struct_declaration property_declaration"),
    "rb rake": Grammar("ruby", "method singleton_method class module"),
    "php": Grammar("php", f"{_CLASSES} function_definition trait_declaration", "", "language_php"),
    "sh bash": Grammar("bash", "function_definition"),
}
_BY_ENDING = {f".{end}": one for ends, one in _BY_ENDINGS.items() for end in ends.split()}


def source_of(lines: Sequence[str]) -> bytes:
    """What is parsed, so that rows agree with the lines however the file was saved."""
    return "\n".join([*lines, ""]).encode(errors="replace")


def grammar_for(path: str) -> Grammar | None:
    return _BY_ENDING.get(os.path.splitext(path)[1].lower())
