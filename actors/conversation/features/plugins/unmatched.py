"""Settings that name a plugin, or a plugin's tool, that this conversation does not have.

They are warnings and not errors, since a user's settings may name what only some projects add.
"""

from collections.abc import Iterator, Sequence

from reprise.actors.conversation.features.plugins.tools import tool_name
from reprise.actors.protocol import plugins
from reprise.actors.settings.rules import is_named, parse_rule
from reprise.actors.settings.schema import Settings
from reprise.actors.settings.tool_names import BUILT_IN


def unmatched(settings: Settings, manifests: Sequence[plugins.NamedManifest]) -> Iterator[str]:
    """`manifests` has every plugin that is set up. One that is off or has failed has no tools, so
    anything under its name gets the benefit of the doubt."""
    extensions = [one.name for one in manifests if one.kind == "extension"]
    for name in settings.disabled_extensions:
        if name not in extensions:
            known = ", ".join(extensions) or "none"
            yield f"disabled_extensions names {name}, which is no extension (there are: {known})"
    tools = [(one, tool.name) for one in manifests for tool in one.manifest.tools]
    silent = [one for one in manifests if not one.manifest.tools]
    names = [*BUILT_IN, *(tool_name(one.kind, one.name, tool) for one, tool in tools)]
    prefixes = tuple(tool_name(one.kind, one.name, "x").removesuffix("x") for one in silent)
    for hook in settings.hooks:
        for pattern in hook.tools:
            if not pattern.startswith(prefixes) and not any(is_named(n, [pattern]) for n in names):
                yield f"the hook {hook.label} is for {pattern}, which fits no tool here"
    for text in settings.allow:
        rule = parse_rule(text)
        if rule.name in ("mcp", "extension") and rule.target is not None:
            fits = (rule.target, f"{rule.target}/*")
            targets = [f"{one.name}/{tool}" for one, tool in tools if one.kind == rule.name]
            is_in_doubt = any(is_named(one.name, [rule.target.split("/")[0]]) for one in silent)
            if not is_in_doubt and not any(is_named(target, fits) for target in targets):
                yield f"the rule {text} fits no tool here, so it allows nothing"
