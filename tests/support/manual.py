"""The examples in the manual, so that tests can run them."""

import re
from pathlib import Path

_DOCS = Path(__file__).parents[2] / "docs"


def page(name):
    return (_DOCS / name).read_text()


def examples(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page(name), re.M | re.S)
