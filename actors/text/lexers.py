"""The lexer that highlights a language. Pygments is loaded with the first."""

from functools import lru_cache
from typing import Any


@lru_cache(maxsize=64)
def lexer_for(language: str) -> Any:
    if language in ("", "text", "txt", "plain", "plaintext"):
        return None
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None
