"""What a server has turned out not to accept, and the change to a request that cures each."""

import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from reprise.actors.protocol.content import AssistantMessage, Block, Media
from reprise.actors.providers.failures import AttemptError
from reprise.actors.providers.lenient_json import Json, at, objects_at, text_at
from reprise.actors.providers.request import ModelRequest


@dataclass(frozen=True)
class Quirks:
    """The ways in which one server has been found to differ from its dialect. They only
    accumulate."""

    dropped: frozenset[str] = frozenset()  # parameters, or "off" for any word of thinking being off
    levels: frozenset[str] = frozenset()  # of thinking, that it does not have
    media: frozenset[str] = frozenset()  # blob keys, or "image" or "pdf" for all of a kind
    stale: frozenset[int] = frozenset()  # fingerprints of opaque fields that it disowned
    other_cap_name: bool = False  # `max_completion_tokens` for `max_tokens`, or the reverse
    other_thinking_style: bool = False  # adaptive for a budget, or the reverse
    binds_thinking: bool = False  # to its prefix, though its name does not say so
    needs_reasoning: bool = False  # on every answer, even another model's
    needs_signatures: bool = False  # on every call, even another model's
    needs_alternation: bool = False  # of user and assistant

    def __or__(self, other: "Quirks") -> "Quirks":
        return Quirks(**{name: value | vars(other)[name] for name, value in vars(self).items()})


# Parameters that a request can do without, the narrower first, and how complaints name them.
_OPTIONAL = {
    "stream_options": "stream_options|include_usage",
    "prompt_cache_key": "prompt_cache_key",
    "session_id": "session_id",
    "tool_choice": "tool.choice",
    "ttl": r"\bttl\b",
    "cache_control": "cache_control",
    "include": r"\binclude\b|encrypted content is not supported",
    "store": r"\bstore\b",
    "summary": r"reasoning\.summary|reasoning summar",
    "display": r"\bdisplay\b",
    "output_config": r"output_config|\beffort\b",
    "reasoning_content": "reasoning_content|reasoning_details",
    "thinking": r"reasoning[_. ]effort|['\"`]reasoning['\"`]|^reasoning\b|\bthink(ing)?\b",
    "max_tokens": r"max_(completion_|output_)?tokens",
}
_CURABLE = ("other", "unavailable")
_LESSER, _GREATER = frozenset({"minimal", "low", "medium"}), frozenset({"xhigh", "max"})
_ABOUT_BINDING = r"block_binding|thinking-binding|anthropic-beta|beta flag"
_DISOWNED = r"signature|encrypted.content|thinking.{0,30}block|reasoning item|type 'reasoning'"
_ABOUT_PDF = r"pdf|document|input_file|file_data|['\"`]file['\"`]|\bfile (input|content|type)"
_ABOUT_IMAGE = r"image|vision|multi-?modal|mmproj"
_ABOUT_PARTS = r"content.{0,30}(must be a string|type)|invalid message (format|content)"
_OF_ONE = r"exceed|too (large|big|small)|process|decode|corrupt|(unsupported|valid) image\b|match"
_OF_ONE += r"|(invalid|empty)_|image_(too|parse|file|content)|download_image|image_media_type"


def fingerprint(block: Block) -> int:
    return hash(repr(block.opaque))


def kind_of(media: Media) -> str:
    return "image" if media.mime.startswith("image/") else "pdf"


def remedies(
    failure: AttemptError, quirks: Quirks, request: ModelRequest, body: Json
) -> Iterator[tuple[Quirks, str]]:
    """Changes that the complaint about `body` suggests, likeliest first, each with what the user
    should be told, if anything. The caller takes the first that alters the request."""
    # llama.cpp answers 500 to what it cannot do, and OpenRouter 404.
    if failure.status not in (400, 404, 415, 422, 500) or failure.cause not in _CURABLE:
        return
    complaint = f"{failure.param} {failure.message}".strip().lower()
    if "image" in failure.code:  # nothing else can be at fault
        yield from _for_media(f"{failure.code} {complaint}", quirks, request)
        return
    yield from _for_media(complaint, quirks, request)
    for changed in _for_history(complaint, quirks, request, body):
        yield changed, ""
    for changed in _for_parameters(complaint, quirks, body):
        yield changed, ""
    if failure.cause == "other" and not failure.misrouted:
        # Words that we do not know. Whatever they mean, nothing saved may block a conversation.
        yield _dropping(quirks, "block_binding"), ""
        yield _without_opaque(quirks, request), ""
        if sent := _media_sent(quirks, request):
            yield _without_media(quirks, sent, {media.blob for media in sent})


def _dropping(quirks: Quirks, parameter: str) -> Quirks:
    return replace(quirks, dropped=quirks.dropped | {parameter})


def _for_history(
    complaint: str, quirks: Quirks, request: ModelRequest, body: Json
) -> Iterator[Quirks]:
    if re.search(r"missing.{0,10}thought_signature", complaint):
        yield replace(quirks, needs_signatures=True)
    elif re.search(r"reasoning_content.{0,40}(passed back|missing)|missing .reasoning_", complaint):
        yield replace(quirks, needs_reasoning=True)
    elif re.search(r"signature.*(bound to|drop_block)", complaint):
        if "thinking" not in body:
            yield replace(quirks, binds_thinking=True)
        yield _without_opaque(quirks, request, _signatures_before(complaint, body))
        yield _without_opaque(quirks, request)
    elif re.search(_ABOUT_BINDING, complaint):
        yield _dropping(quirks, "block_binding")
    elif re.search(_DISOWNED, complaint) and "not supported" not in complaint:
        yield _without_opaque(quirks, request)
    elif re.search(r"must alternate|successive user|role 'user' after", complaint):
        yield replace(quirks, needs_alternation=True)


def _signatures_before(complaint: str, body: Json) -> set[str]:
    """Those in the messages before the one that is blamed, whose prefix has not changed."""
    blamed = re.search(r"messages\.(\d{1,9})\.content", complaint)
    messages = objects_at(body, "messages")[: int(blamed[1]) if blamed else 0]
    return {_signature(block) for one in messages for block in objects_at(one, "content")} - {""}


def _signature(fields: Json | None) -> str:
    return text_at(fields, "signature") or text_at(fields, "data")


def _without_opaque(quirks: Quirks, request: ModelRequest, kept: Collection[str] = ()) -> Quirks:
    answers = (one for one in request.messages if isinstance(one, AssistantMessage))
    blocks = (block for one in answers for block in one.blocks if block.opaque)
    sent = {fingerprint(block) for block in blocks if _signature(block.opaque) not in kept}
    return replace(quirks, stale=quirks.stale | sent)


def _for_parameters(complaint: str, quirks: Quirks, body: Json) -> Iterator[Quirks]:
    if re.search(r"signature|passed back", complaint):
        return
    if "max_completion_tokens" in complaint:
        yield replace(quirks, other_cap_name=True)
    level = _level_in(body)
    if lacking := _levels_refused(complaint, level):
        yield replace(quirks, levels=quirks.levels | lacking)
    about_display = re.search(_OPTIONAL["display"], complaint)
    if level != "off" and not about_display and re.search(r"adaptive|type\.enabled", complaint):
        yield replace(quirks, other_thinking_style=True)
    for name, words in _OPTIONAL.items():
        if re.search(words, complaint):
            # That thinking cannot be switched off says nothing of the other levels.
            yield _dropping(quirks, "off" if (name, level) == ("thinking", "off") else name)


def _level_in(body: Json) -> str:
    effort = text_at(body, "reasoning_effort") or text_at(body, "reasoning", "effort")
    if effort == "none" or at(body, "thinking", "type") in ("disabled", "between_tools"):
        return "off"
    return effort or text_at(body, "output_config", "effort")


def _levels_refused(complaint: str, sent: str) -> set[str]:
    """A server may name the level that it lacks, or list those that it has, or do both."""
    if not sent or not re.search("effort|reasoning|think|supported values", complaint):
        return set()
    words = set(re.findall(r"\w+", complaint))
    listed = words & {*_LESSER, "high", *_GREATER} - {sent}
    if len(listed) > 1:
        return {sent, *((_GREATER if sent in _GREATER else _LESSER) - listed)}
    if sent == "off":
        return {sent} if words & {"none", "disabled", "between_tools", "adaptive"} else set()
    return {sent} if listed or sent in words else set()


def _media_sent(quirks: Quirks, request: ModelRequest) -> list[Media]:
    return [
        media
        for message in request.messages
        if not isinstance(message, AssistantMessage)
        for media in message.media
        if media.blob in request.media and not {media.blob, kind_of(media)} & quirks.media
    ]


def _without_media(quirks: Quirks, files: list[Media], banned: set[str]) -> tuple[Quirks, str]:
    names = ", ".join(dict.fromkeys(media.name for media in files))
    notice = f"the server refused {names}, so the model gets a note instead"
    return replace(quirks, media=quirks.media | banned), notice


def _for_media(
    complaint: str, quirks: Quirks, request: ModelRequest
) -> Iterator[tuple[Quirks, str]]:
    sent = _media_sent(quirks, request)
    for kind, words in (("pdf", _ABOUT_PDF), ("image", _ABOUT_IMAGE)):
        suspects = [media for media in sent if kind_of(media) == kind]
        if not suspects or not re.search(f"{words}|{_ABOUT_PARTS}", complaint):
            continue
        banned = {kind}
        if re.search(_OF_ONE, complaint):
            suspects = _worst(suspects, complaint, request)
            banned = {media.blob for media in suspects}
        yield _without_media(quirks, suspects, banned)


def _worst(suspects: list[Media], complaint: str, request: ModelRequest) -> list[Media]:
    """Servers seldom say which file they mean. If it is a matter of size, the small ones stay."""
    if re.search("dimension|pixel", complaint):
        sizes = [_longest_side_px(request.media[media.blob]) for media in suspects]
    elif re.search("exceed|too (large|big)", complaint):
        sizes = [len(request.media[media.blob]) for media in suspects]
    else:
        return suspects
    return [media for media, size in zip(suspects, sizes, strict=True) if size >= max(sizes) * 0.9]


def _longest_side_px(data: bytes) -> int:
    from PIL import Image

    with suppress(OSError, ValueError, Image.DecompressionBombError):
        return max(Image.open(io.BytesIO(data)).size)
    return 1 << 30
