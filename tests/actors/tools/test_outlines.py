import re

import pytest

SOURCE = "".join(
    f"class Shape{n}:\n    def area(self, scale):\n" + "        scale += 1\n" * 98
    for n in range(30)
)


@pytest.mark.parametrize(("ending", "encoding"), [("\n", "utf-8"), ("\r", "utf-16")])
async def test_a_long_file_gives_its_first_page_and_its_outline(bench, ending, encoding):
    bench.put("a.py", SOURCE.replace("\n", ending).encode(encoding))
    text = await bench.text("read_file", path="a.py")
    assert text.startswith("1\tclass Shape0:\n") and len(text) <= bench.max_chars
    assert "[Lines 1-2000 of 3000. For more, use offset=2001.]\n[Outline of the whole file." in text
    assert text.endswith("\n2901-3000: class Shape29:\n  2902-3000: def area(self, scale):")
    for page in ({"offset": 2001}, {"limit": 10}):
        assert "Outline" not in await bench.text("read_file", path="a.py", **page)


@pytest.mark.parametrize(
    ("max_chars", "left", "last"),
    [(4500, "", "  2902-3000: area"), (2500, "30", "2901-3000: Shape29"), (900, "47", "Shape12")],
)
async def test_an_outline_is_shortened_to_fit(bench, max_chars, left, last):
    bench.put("a.py", SOURCE)
    bench.max_chars = max_chars
    text = await bench.text("read_file", path="a.py")
    assert len(text) <= max_chars
    assert re.search(r"\[Outline of the whole file(?:, but for )?(\d*)", text)[1] == left
    assert text.endswith(last)


async def test_an_outline_is_not_the_text(bench):
    bench.put("a.py", "x = 1\n" * 2000 + "def last(): pass\n")
    assert "2001-2001: def last(): pass" in await bench.text("read_file", path="a.py")
    assert "2001" in await bench.error("write_file", path="a.py", content="")
