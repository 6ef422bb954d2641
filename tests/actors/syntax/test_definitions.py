import pytest

from reprise.actors.syntax.definitions import definitions

# Each definition is written NAME:FIRST-LAST, after a dot for each level that it is nested.
SAMPLES = {
    "a.py": (
        "@cached\nclass Cart:\n  async def total():\n    pass\ndef größe(): ...\nMAX = x = 1",
        "Cart:2-4 .total:3-4 größe:5-5 MAX:6-6",
    ),
    "a.js": (
        "export function load() {}\nconst save = () => <b/>;\nclass Cart {\n total() {}\n}\n"
        "exports.wipe = function () {};\nconst plain = 1, o = {run: () => 1};",
        "load:1-1 save:2-2 Cart:3-5 .total:4-4 wipe:6-6 run:7-7",
    ),
    "a.ts": (
        "interface Shape {\n area(): number }\ntype Id = string;\nenum Kind {A}\n"
        "abstract class Box { open = () => <any>1 }",
        "Shape:1-2 .area:2-2 Id:3-3 Kind:4-4 Box:5-5 .open:5-5",
    ),
    "a.tsx": (
        "export const Page = (p: Props) => <div>{p.x}</div>;\nexport const n = 1",
        "Page:1-1 n:2-2",
    ),
    "a.go": (
        "package a\ntype Cart struct{}\nfunc (c *Cart) Total() int {\n return 0\n}\nfunc New() {}",
        "Cart:2-2 Total:3-5 New:6-6",
    ),
    "a.rs": (
        "struct Cart;\nimpl Sum for Cart {\n fn total(&self) {}\n}\nmod other;\n"
        "macro_rules! twice { () => {} }",
        "Cart:1-1 Cart:2-4 .total:3-3 twice:6-6",
    ),
    "A.java": (
        "class Cart {\n Cart() {}\n @Override\n int total() { return 0; }\n}\nrecord P(int x) {}",
        "Cart:1-5 .Cart:2-2 .total:4-4 P:6-6",
    ),
    "a.c": (
        "struct cart { int n; };\nstatic char *\nname_of(struct cart *c) { return 0; }\n"
        "typedef int (*visit)(int);\n#define TWICE(x) (2 * x)\nint declared(void);",
        "cart:1-1 name_of:3-3 visit:4-4 TWICE:5-5",
    ),
    "a.cpp": (
        "namespace n {\nclass Cart {\n int &at(int) {}\n};\nint Cart::total() const {}\n}",
        "Cart:2-4 .at:3-3 total:5-5",
    ),
    "A.cs": ("class Cart {\n int Total() => 0;\n}", "Cart:1-3 .Total:2-2"),
    "a.rb": ("module Shop\n def self.open?\n end\nend", "Shop:1-4 .open?:2-3"),
    "a.php": ("<?php\nclass Cart {\n function total() {}\n}", "Cart:2-4 .total:3-3"),
    "a.sh": ("deploy() {\n true\n}", "deploy:1-3"),
    "broken.py": ("def first(): pass\n$$ ?\ndef second(): pass", "first:1-1 second:3-3"),
    "a.txt": ("def nothing(): pass", ""),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_definitions_are_found_with_their_lines(name):
    source, expected = SAMPLES[name]
    found = definitions(name, source.split("\n"))
    assert [f"{'.' * d.depth}{d.name}:{d.line}-{d.last}" for d in found] == expected.split()


def test_very_deep_nesting_is_survived():
    lines = [f"{' ' * n}def f{n}():" for n in range(700)]
    assert definitions("a.py", ["def top(): pass", *lines])[0].name == "top"
    assert definitions("a.js", ["function top() {}", "[" * 20_000])[0].name == "top"
