"""Reading the lists of rules in a settings file that is not valid JSON. No I/O."""

import json
import re

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_COMMENT = r"//.*|/\*[\s\S]*?\*/"
# A list is whole if it holds only strings, it ends, and no string is left over after it.
_LIST = re.compile(
    rf"[\s:]*\[((?:{_STRING}|{_COMMENT}|[\s,])*+)(?:\}}|\](?![\s,]*{_STRING}\s*[,\]]))"
)


def strings_under(key: str, text: str) -> tuple[list[str], bool]:
    """The strings of every list with this key, and whether each of those lists could be read."""
    text = re.sub(r"(?m)^[ \t]*//.*", "", text)
    starts = re.finditer(rf"""\b{key}["'“”]?(?=\s*[:\[])""", text)
    lists = [_LIST.match(text, start.end()) for start in starts]
    parts = (part for one in lists if one for part in re.findall(f"{_STRING}|{_COMMENT}", one[1]))
    return [_value(part) for part in parts if part.startswith('"')], all(lists)


def _value(string: str) -> str:
    try:
        return str(json.loads(string, strict=False))
    except ValueError:  # a backslash that was meant as itself
        return string[1:-1]
