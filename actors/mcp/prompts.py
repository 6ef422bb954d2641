"""A server's prompts as slash commands."""

import re

from mcp import types

from reprise.actors.protocol.plugins import DeclaredCommand
from reprise.actors.runtime.errors import Refused

_WORD = re.compile(r'(?:(?P<name>[^\s="]+)=)?(?:"(?P<quoted>[^"]*)"|(?P<bare>\S+))\s*')


def declared(name: str, prompt: types.Prompt) -> DeclaredCommand:
    description = prompt.description or prompt.title or prompt.name
    return DeclaredCommand(name=name, description=description, usage=_usage(prompt))


def arguments_of(prompt: types.Prompt, words: str) -> tuple[dict[str, str], str]:
    """The prompt's arguments, and the words that are left over. Each is given as `name=value` or
    in its order, and the last takes the rest of the line. Raises `Refused` if one is missing."""
    expected, given = prompt.arguments or [], dict[str, str]()
    while (free := [one.name for one in expected if one.name not in given]) and (
        word := _WORD.match(words)
    ):
        value = word["bare"] or word["quoted"]
        rest = words[word.end() :]
        if word["name"] in free:
            given[word["name"]] = value
        elif len(free) == 1 and (rest or word["name"]):
            given[free[0]], rest = words, ""
        else:
            given[free[0]] = word[0].strip() if word["name"] else value
        words = rest
    if missing := [one.name for one in expected if one.required and one.name not in given]:
        raise Refused("invalid", f"needs {', '.join(missing)}; its prompt takes {_usage(prompt)}")
    return given, words


def _usage(prompt: types.Prompt) -> str:
    return " ".join(one.name if one.required else f"[{one.name}]" for one in prompt.arguments or ())
