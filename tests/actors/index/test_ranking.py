import pytest

FILES = {
    "shop/cart.py": (
        "import tax\n\nclass Cart:\n    def total_price(self):\n"
        '        """Adds up the items."""\n        return tax.apply_rate(self.items)\n'
    ),
    "shop/tax.py": "# Rounds to whole cents.\ndef apply_rate(amount):\n    return amount * 1.2\n",
    "shop/rate.py": "".join(f"def use{n}():\n    apply_rate({n})\n" for n in range(9)),
    "shop/util.py": "def first():\n    pass\n",
    "web/util.py": "def first():\n    pass\n",
    "web/session.ts": "let n;\nexport function refreshAccessToken() {}\n",
    "tests/test_cart.py": "def make_cart():\n    assert Cart().total_price()  # adds up items\n",
    "docs/deploying.md": "# Going live\n\nRestart the cart workers in turn.\n数据库连接失败\n",
    "core/bits.c": "#define HALF(x) (x / 2)\nint quarter(int x) { return HALF(HALF(x)); }\n",
    "Makefile": "\n\nall:\n",
}


@pytest.fixture
def shop(bench):
    for name, text in FILES.items():
        bench.put(name, text)
    return bench


@pytest.mark.parametrize(
    ("query", "place"),
    [
        ("apply_rate", "shop/tax.py:2"),
        ("HALF", "core/bits.c:1"),
        ("make_cart", "tests/test_cart.py:1"),
        ("where are access tokens refreshed?", "web/session.ts:2"),
        ("refresh_access_token", "web/session.ts:2"),
        ("rounding cent", "shop/tax.py:2"),
        ("adding up an item", "shop/cart.py:4"),
        ("restart cart workers", "docs/deploying.md:3"),
        ("连接", "docs/deploying.md:4"),
        ("Makefile", "Makefile:1"),
        ('Crash\n  File "C:\\Users\\a\\web\\util.py", line 2, in first', "web/util.py:1"),
        ("Crash in shop.util.first", "shop/util.py:1"),
        ('"cents" AND (NEAR* ^ - : \0 \ud800', "shop/tax.py:2"),
        ("Wrong cents\n" + "0123 lorem/ipsum.dolor(<!-- " * 40_000, "shop/tax.py:2"),
    ],
    ids=lambda value: ascii(value[:20]),
)
async def test_the_best_hit_comes_first(shop, query, place):
    assert (await shop.places(query.encode(errors="replace").decode()))[0] == place


async def test_a_hit_shows_its_definition_and_the_line_that_matched(shop):
    assert await shop.rows("cents") == [
        "shop/tax.py:2: def apply_rate(amount):  [line 1: # Rounds to whole cents.]"
    ]


@pytest.mark.parametrize("query", ["zeppelin", " ", "?!"])
async def test_nothing_is_made_up(shop, query):
    assert await shop.rows(query) == ["No matches."]
