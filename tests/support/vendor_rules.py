"""What today's hosted models refuse, in their vendors' words. The model's name picks the rules."""

import hashlib
import json
import re

BINDING_BETA = "thinking-binding-controls-2026-08-01"
_NEW_CLAUDE = re.compile(r"claude-(sonnet|opus|haiku|fable)-5")
_NEVER_OFF = re.compile(r"claude-((sonnet|opus)-5-[5-9]|fable)")


class Declined(Exception):
    """A well-formed request that this model does not take."""


def check(seen, *, knows_betas):
    """Raises `Declined`. Thinking that the request lets the server drop leaves `seen`."""
    model, body = seen.body["model"], seen.body
    if seen.api == "anthropic":
        _check_claude(seen, model, knows_betas)
        return
    effort = body.get("reasoning_effort") or body.get("reasoning", {}).get("effort")
    if re.search(r"gpt-6\.\d-sol", model) and effort in ("none", "minimal"):
        raise Declined(
            f"Unsupported value: '{effort}' is not supported with the '{model}' model. "
            "Supported values are: 'low', 'medium', 'high', 'xhigh', and 'max'."
        )


def binding(seen, messages=None):
    """What a signature made after `messages` is bound to. It is empty for older models."""
    if seen.api != "anthropic" or not _NEW_CLAUDE.search(seen.body["model"]):
        return ""
    body = seen.body
    prefix = [body.get("system"), body.get("tools"), messages or body["messages"]]
    unmarked = json.dumps(prefix).replace(', "cache_control": {"type": "ephemeral"}', "")
    return "@" + hashlib.sha256(unmarked.encode()).hexdigest()[:12]


def hides_thinking(seen):
    return bool(binding(seen)) and seen.body.get("thinking", {}).get("display") != "summarized"


def _check_claude(seen, model, knows_betas):
    thinking = seen.body.get("thinking", {})
    style = thinking.get("type")
    has_beta = knows_betas and BINDING_BETA in seen.headers.get("anthropic-beta", "")
    if "block_binding" in thinking and not has_beta:
        raise Declined(f"thinking.{style}.block_binding: Extra inputs are not permitted")
    if {"enabled": _NEW_CLAUDE, "disabled": _NEVER_OFF}.get(style, re.compile("^$")).search(model):
        raise Declined(
            f'"thinking.type.{style}" is not supported for this model. Use '
            '"thinking.type.adaptive" and "output_config.effort" to control thinking behavior.'
        )
    if "-4-6" in model and seen.body.get("output_config", {}).get("effort") == "xhigh":
        raise Declined(
            "This model does not support effort level 'xhigh'. "
            "Supported levels: high, low, max, medium."
        )
    drops = thinking.get("block_binding", {}).get("prefix_mismatch_behavior") == "drop_block"
    messages = seen.body["messages"]
    for at, message in enumerate(messages):
        for index, block in enumerate(message["content"]):
            signature = block.get("signature", "")
            if "@" not in signature or signature.endswith(binding(seen, messages[:at])):
                continue
            if not drops:
                raise Declined(
                    f"messages.{at}.content.{index}: Invalid `signature` in `thinking` block. The "
                    "block is bound to a different conversation. Remove the block, or set "
                    '`thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'
                )
            seen.signatures.remove(signature)
