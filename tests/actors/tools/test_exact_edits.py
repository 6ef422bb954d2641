import os
import unicodedata

import pytest

LOOP = "def f(xs):\n    for x in xs:\n        use(x)\n    return 1\n"
CLASSES = "class A:\n    def go(self):\n        pass\n\nclass B:\n    def go(self):\n        pass\n"
FRENCH = (
    "Le café est très bon à Noël. Nous avons déjà préparé la réunion de février, et les élèves "
    "étaient présents. Après le déjeuner, il a été décidé de créer une équipe.\nfin\n"
)
RUSSIAN = "Это простой текст на русском языке, который мы сохранили в старой кодировке.\nfin\n"


def decomposed(text):
    return unicodedata.normalize("NFD", text)


@pytest.mark.parametrize(
    ("before", "hunk", "message"),
    [
        (LOOP, "-    use(x)\n+    use(x + 1)", "white space differs; it has:\n3\t        use(x)"),
        (LOOP, " for x in xs:\n+    log(x)", "Only the white space differs"),
        ("\tx = 1\n", "-    x = 1\n+    x = 2", "Only the white space differs"),
        ("a\nb\na\n", "-a\n+c", "it fits at lines 1, 3"),
        ("a \nb\na  \n", "-a\n+c", "it fits at lines 1, 3"),
        ("a\nb\nc\nd\na\n", "@@ -2 +2 @@\n-a\n+c", "it fits at lines 1, 5"),
        ("a\nb\na\nb\n", "-a\n+c\n*** End of File", "it fits at lines 1, 3"),
        (CLASSES, "@@ def go(self):\n-        pass\n+        go()", "it fits at lines 3, 7"),
        (CLASSES, "@@ def go(self):\n+        go()", "it fits at lines 3, 7"),
        ("def f():\n    a\n    a\n", "@@ def f():\n-    a\n+    b", "it fits at lines 2, 3"),
        ("a\n", "@@ -9,0 +10 @@\n+b", "the file ends before its line"),
    ],
    ids=range(11),
)
async def test_a_hunk_that_does_not_fit_exactly_once_is_refused(bench, before, hunk, message):
    path = bench.put("f", before)
    assert message in await bench.error("apply_patch", patch=f"*** Update File: f\n{hunk}")
    assert path.read_text() == before


@pytest.mark.parametrize("anchors", ["@@ class A:", "@@ class A:\n@@ def go(self):"])
async def test_an_anchor_means_its_own_block(bench, anchors):
    path = bench.put("f", CLASSES)
    await bench.run(
        "apply_patch", patch=f"*** Update File: f\n{anchors}\n-        pass\n+        x"
    )
    assert path.read_text() == CLASSES.replace("pass", "x", 1)


async def test_a_diff_that_deletes_a_file_must_hold_all_of_it(bench):
    path = bench.put("f", "a\nmine\n")
    patch = "--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n"
    assert "more lines than the patch deletes" in await bench.error("apply_patch", patch=patch)
    await bench.run("apply_patch", patch=patch + "-mine\n")
    assert not path.exists()


@pytest.mark.parametrize("indent", ["", "    "])
async def test_an_edit_does_not_shift_lines_out_of_their_block(bench, indent):
    path = bench.put("f", LOOP)
    old, new = f"{indent}use(x)", f"{indent}use(x)\n{indent}log(x)"
    error = await bench.error("edit_file", path="f", old_string=old, new_string=new)
    assert error.endswith("\n3\t        use(x)") and path.read_text() == LOOP
    await bench.run("edit_file", path="f", old_string="use(x)", new_string="a(x)\n        b(x)")
    await bench.run("edit_file", path="f", old_string="return 1", new_string="return\n\nf([])")
    assert path.read_text().endswith("        a(x)\n        b(x)\n    return\n\nf([])\n")


@pytest.mark.parametrize(
    "data",
    [
        "café\nfin\n".encode("cp850"),
        "Último\nfin\n".encode("cp850"),  # which shows the very letter that is added
        "Größe\nfin\n".encode("mac-roman"),
        b"# coding: latin-1\nfin\n",
        b"x\n" * 2_200_000 + b"caf\x82\nfin\n",
    ],
    ids=range(5),
)
async def test_new_letters_are_refused_while_the_encoding_is_a_guess(bench, data):
    path = bench.put("f", data)
    error = await bench.error("edit_file", path="f", old_string="fin", new_string="été")
    assert "is only a guess" in error and path.read_bytes() == data


async def test_a_guess_allows_ascii_and_holds_for_every_tool(bench):
    path = bench.put("f", b"caf\x82\nfin\n")
    first = (await bench.text("read_file", path="f")).split("\n")[0].removeprefix("1\t")
    assert "only a guess" in await bench.error("apply_patch", patch="*** Update File: f\n+été")
    assert "only a guess" in await bench.error("write_file", path="f", content=f"{first}\nété\n")
    await bench.run("write_file", path="f", content=f"end\n{first}\n{first}\n")
    assert path.read_bytes() == b"end\ncaf\x82\ncaf\x82\n"


@pytest.mark.parametrize(
    ("encoding", "text", "added"),
    [
        ("cp850", FRENCH, "côté"),
        ("cp1252", FRENCH, "côté"),
        ("cp1251", RUSSIAN, "Привет"),
        ("cp850", "# coding: cp850\n# café\nfin\n", "été"),
        ("utf-8", "fin\n", "été"),
    ],
    ids=range(5),
)
async def test_new_letters_are_saved_in_an_encoding_that_is_clear(bench, encoding, text, added):
    path = bench.put("f", text.encode(encoding))
    await bench.run("edit_file", path="f", old_string="fin\n", new_string=added)
    assert path.read_bytes() == text.replace("fin\n", added).encode(encoding)


async def test_invalid_bytes_are_not_rewritten_as_their_stand_in(bench):
    path = bench.put("f", b"\xc3\xa9 a\xffb\n")
    error = await bench.error("edit_file", path="f", old_string="a\ufffdb", new_string="A\ufffdB")
    assert "stands for invalid bytes" in error and path.read_bytes() == b"\xc3\xa9 a\xffb\n"


@pytest.mark.parametrize(
    ("line", "old", "named"),
    [
        ("He said “it’s on” and left the room at once.", '"it\'s on"', "Copy its ’ (U+2019), “"),
        ("say('x')", "say(‘x’)", "It has no ‘ (U+2018)"),
        ("10\u00a0km – fast", "10 km - fast", "(U+00A0), – (U+2013)"),
    ],
)
async def test_text_that_only_looks_the_same_is_pointed_to(bench, line, old, named):
    bench.put("f", f"first\n{line}\n")
    error = await bench.error("edit_file", path="f", old_string=old, new_string="x")
    assert named in error and error.endswith(f"\n2\t{line}")


async def test_decomposed_text_is_matched_and_stays_decomposed(bench):
    path = bench.put("f", decomposed("un café noir\n"))
    await bench.run("edit_file", path="f", old_string="café noir", new_string="thé")
    assert path.read_text() == decomposed("un thé\n")


@pytest.mark.parametrize("swap", [False, True])
async def test_a_name_is_found_however_its_accents_are_saved(bench, swap):
    names = [decomposed("été/résumé.md"), "été/résumé.md"]
    saved, given = reversed(names) if swap else names
    path = bench.put(saved, "old\n")
    assert "not read it" in await bench.error("write_file", path=given, content="new\n")
    assert await bench.text("read_file", path=given) == "1\told"
    assert await bench.text("glob", pattern="**/" + os.path.basename(given)) == saved
    await bench.run("write_file", path=given, content="new\n")
    await bench.run("write_file", path=os.path.dirname(given) + "/other", content="")
    assert path.read_text() == "new\n"
    assert set(bench.tree()) == {path.parent, path, path.with_name("other")}


async def test_a_name_that_only_looks_the_same_gets_no_twin(bench):
    bench.put("Bob’s/notes", "a\n")
    bench.put("it’s", "a\n")
    before = bench.tree()
    assert "Did you mean Bob’s? Copy its ’" in await bench.error("read_file", path="Bob's/notes")
    for name in ("Bob's/new", "it's"):
        assert "would be the twin" in await bench.error("write_file", path=name, content="")
    assert bench.tree() == before
    await bench.run("apply_patch", patch="*** Update File: it’s\n*** Move to: it's")
    assert sorted(os.listdir(bench.folder)) == ["Bob’s", "it's"]


@pytest.mark.parametrize("hunk", ["@@ -1,0 +2 @@\n+x", "@@ -3 +3 @@\n-a\n+x"])
async def test_line_numbers_of_an_older_version_place_nothing(bench, hunk):
    path = bench.put("f", "a\nb\na\n")
    await bench.run("read_file", path="f")
    path.write_text("1\n2\na\nb\na\n")
    error = await bench.error("apply_patch", patch=f"--- f\n+++ f\n{hunk}")
    assert "Add lines of context" in error and path.read_text() == "1\n2\na\nb\na\n"


async def test_accents_that_are_saved_apart_are_found_and_patched(bench):
    path = bench.put("f", "cafe\u0301\nnai\u0308ve\ncafe\nné\n")
    for pattern, lines in (("café", "1"), ("ï+ve|né", "24"), ("[é]$", "4"), ("(?<=ï|é)$", "4")):
        rows = (await bench.text("grep", pattern=pattern)).splitlines()
        assert "".join(row.split(":")[1] for row in rows) == lines
    await bench.run("apply_patch", patch="*** Update File: f\n café\n-naïve\n+wise")
    assert path.read_text() == "cafe\u0301\nwise\ncafe\nné\n"


@pytest.mark.parametrize(
    ("old", "saved"),
    [
        ("cafe", decomposed("café")),
        ("Viê", decomposed("Viế")),
        ("하", decomposed("한")),
        ("q", "q\u0303"),
        ("\u26a0", "\u26a0\ufe0f"),
    ],
)
async def test_an_edit_does_not_match_half_a_character(bench, old, saved):
    path = bench.put("f", f"{saved}\n")
    assert "is not in f" in await bench.error("edit_file", path="f", old_string=old, new_string="x")
    for every in (False, True):
        path.write_text(f"{saved} {decomposed(old)}\n")
        await bench.run("edit_file", path="f", old_string=old, new_string="x", replace_all=every)
        assert path.read_text() == f"{saved} x\n"
