import re

import pytest

GOOD_PYTHON = "def f(x):\n    return x\n"
NEWER_TYPESCRIPT = "export type * from 'a';\nlet x = 1;\n"


def noted(text):
    return re.findall(r"syntax error: (\S+:\d+):", text)


@pytest.mark.parametrize(
    ("name", "before", "old", "new", "line"),
    [
        ("a.py", GOOD_PYTHON, "f(x):", "f(x)", 1),
        ("a.py", GOOD_PYTHON, "    return", "return", 2),
        ("a.py", GOOD_PYTHON, "return x", "return f(a=1, 2)", 2),
        ("a.py", GOOD_PYTHON, "return x", "return f'{x}' +", 2),
        ("a.py", f"type X = int\n{GOOD_PYTHON}", "f(x):", "f(x:", 2),
        ("a.py", f"{GOOD_PYTHON}1 +\n", "f(x):", "f(x)", 1),
        ("a.py", f"{GOOD_PYTHON}1 +\n", "1 +\n", "1 +\ndef g(:\n    pass\n", 4),
        ("a.py", GOOD_PYTHON.replace("\n", "\r\n").encode("utf-16"), "return x", "return (", 2),
        ("a.js", "function f() {\n  g(1);\n}\n", "g(1)", "g(1", 2),
        ("a.ts", NEWER_TYPESCRIPT, "= 1", "= (1", 2),
        ("a.go", "package a\nfunc f() {\n}\n", "f()", "f(", 2),
        ("a.rs", "fn f() {\n    let x = 1;\n    g();\n}\n", "1;", "1", 2),
        ("A.java", "class A {\n  int x = 1;\n}\n", "1;", "1", 2),
        ("a.c", "int f() {\n  return 1;\n}\n", "1;", "1", 2),
        ("a.c", "API int f() {\n  return MAX(1, 2);\n}\n", "2)", "2", 2),
        ("a.js", "let a = 1;\nlet b = 2;\n", "2", "", 2),
        ("a.js", 'let a = 1;\nlet b = "x";\n', 'x"', "x", 2),
        ("a.ts", "let a = {\n  b: 1,\n  c: 2,\n};\n", "1,", "1", 2),
        ("a.rs", "fn f() {\n    g();\n    h();\n}\n", "g();", "g()", 2),
        ("a.rb", "def f\n  1\nend\n", "end\n", "", 2),
        ("a.sh", "if true; then\n  ls\nfi\n", "fi\n", "", 2),
        ("a.json", '{\n"a": 1,\n"b": 2\n}\n', "1,", "1", 3),
        ("a.toml", "[a]\nb = 1\n", "1", "one", 2),
        ("a.toml", "[a]\nb = [1]\n", "1]", "1", 2),
        # Nothing below is new, or nothing is wrong.
        ("a.py", GOOD_PYTHON, "return x", "return x + 1", None),
        ("a.py", GOOD_PYTHON, "f(x)", "f[T](x)", None),
        ("a.py", GOOD_PYTHON, "return x", 'return f"{x["a"]}" + t"{x}"', None),
        ("a.py", f"{GOOD_PYTHON}def g(:\n", "def f", "import os\n\ndef f", None),
        ("a.py", "a = )\nb = 1\ndef g(:\n", "a = )", "a = 1", None),
        ("a.py", "lazy import a\n", "import a\n", "import a\nlazy import b\n", None),
        ("a.ts", NEWER_TYPESCRIPT, "let x", "export type * from 'b';\nlet x", None),
        ("a.h", "int f(void);\n", "int f(void)", "extern API int f(void) __THROW", None),
        ("a.json", '// note\n{"a": 1}\n', "// note", "// other\n// note", None),
        ("tsconfig.json", '{"a": 1}\n', "1}", "1, /* note */}", None),
        ("a.txt", "def f():\n", "):", "", None),
    ],
)
async def test_only_a_new_syntax_error_is_told(bench, name, before, old, new, line):
    bench.put(name, before)
    told = await bench.text("edit_file", path=name, old_string=old, new_string=new)
    assert noted(told) == ([f"{name}:{line}"] if line else [])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.c", "void f() {\n  each_item(int, x, list) {\n    g(x); // 1) first\n  }\n}\n"),
        ("a.c", "void f() {\n#if A\n  if (a) {\n#else\n  if (b) {\n#endif\n  }\n}\n"),
        ("a.h", '#ifdef __cplusplus\nextern "C" {\n#endif\n#ifdef __cplusplus\n}\n#endif\n'),
        ("a.hpp", "namespace a _VISIBLE(default) {\n_BEGIN\nclass api B {\nsignals:\n};\n}\n"),
        ("a.ts", "export type * from 'a'; // :)\n"),
        ("a.js", "// @flow\nfunction f(a: ?string): void {}\n"),
        ("a.php", "<?php\n$a = $b |> trim(...);\n"),
        ("a.sh", "case $1 in\n  a) echo $((10#$2)) <> b ;;\nesac\n"),
        ("a.toml", "a = {\n  b = 1,\n}\n"),
    ],
)
async def test_valid_code_that_the_parser_rejects_gets_no_note(bench, name, content):
    assert "syntax error" not in await bench.text("write_file", path=name, content=content)


async def test_a_new_file_is_checked_and_still_written(bench):
    told = await bench.text("write_file", path="a.py", content="x = 1\nif x\n")
    assert told.endswith("a.py:2: expected ':'")
    assert (bench.folder / "a.py").read_text() == "x = 1\nif x\n"


async def test_a_patch_names_each_file_that_it_broke_but_not_one_that_it_only_moved(bench):
    bench.put("old.py", "x = 1\ndef g(:\n")
    patch = (
        "*** Begin Patch\n*** Update File: old.py\n*** Move to: new.py\n@@\n-x = 1\n+x = 2\n"
        "*** Add File: b.json\n+{\n*** Add File: c.py\n+)\n*** End Patch\n"
    )
    assert noted(await bench.text("apply_patch", patch=patch)) == ["b.json:1", "c.py:1"]
