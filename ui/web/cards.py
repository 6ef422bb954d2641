"""Approval, plan and question cards, as forms."""

import re
import zlib
from collections.abc import Iterator, Sequence

from reprise.actors.protocol.actions import Action, Card, Question
from reprise.actors.text.figures import counted, short_path
from reprise.actors.text.safe_text import visible
from reprise.actors.text.unified import count_changes
from reprise.actors.transcripts.calls import verb_of
from reprise.actors.transcripts.html.code import diff_block
from reprise.actors.transcripts.html.tags import Html, joined, tag
from reprise.ui.session.card_choices import choices

# More than this may not all be in sight on a phone, so the card says how much there is.
_LINES_IN_SIGHT = 6
_CHARS_IN_SIGHT = 240
_UNSEEN = re.compile("[\u00ad\u061c\u200b\u200e\u200f\u2028\u2029\u2060-\u2064\ufeff]")
_LETTERS = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]+"
_RIGHT_TO_LEFT = re.compile(f"({_LETTERS}(?: {_LETTERS})*)")


def cards(waiting: Sequence[Card], folder: str, writable: bool) -> Html:
    if not waiting:
        return Html()
    more = tag("p.aside", f"{len(waiting) - 1} more after this") if waiting[1:] else None
    return joined([_card(waiting[0], folder, writable), more])


def _card(card: Card, folder: str, writable: bool) -> Html:
    if card.action is not None:
        what = "Command" if card.action.command else verb_of(card.action.tool)
        what = "Tool" if card.action.source else what
        title, body = f"{what} needs your permission", list(_action(card.action, folder))
        controls, size = _approval(card), _size(card.action)
    elif card.plan is not None:
        title, controls, size = "The plan is ready", _approval(card), "You can edit it here"
        text = visible(card.plan.text)
        body = [tag("textarea.plan", text, name="plan", aria_label="The plan", rows="14")]
    else:
        title = "Questions" if card.questions[1:] else "Question"
        body = [_question(number, one) for number, one in enumerate(card.questions)]
        controls, size = [_choice("Answer", "once", "primary"), _choice("Dismiss", "reject")], ""
    title = " · ".join(filter(None, (card.asker, title)))
    facts = (size, visible(card.reason), "restored, not yet run" if card.restored else "")
    return tag(
        "form.card",
        tag("h2", title),
        tag("div.about", *body, tabindex="0"),
        tag("p.aside", " · ".join(filter(None, facts))) if any(facts) else None,
        tag("div.choices", *controls) if writable else None,
        data_card=card.id,
        # The page keeps a half-written answer by this, since a restored card has another id.
        data_about=str(zlib.crc32(joined(body).encode())),
        aria_label=title,
    )


def _action(action: Action, folder: str) -> Iterator[Html]:
    if action.source is not None:
        yield tag("p.argument", _exactly(action.source))
    if action.folder is not None:
        where = short_path(action.folder, folder).replace("\n", "\\n")
        yield tag("p.argument", _exactly(f"in {where}"))
    if (text := action.command or action.arguments) is not None:
        yield tag("pre.output", _exactly(text))
    if action.command is None:
        for name in filter(None, (action.url, *(short_path(one, folder) for one in action.paths))):
            yield tag("p.argument", _exactly(name.replace("\n", "\\n")))
    if action.diff:
        yield diff_block(visible(action.diff), named=len(action.paths) == 1)


def _exactly(text: str) -> Html:
    """The user must see just what would run. Between two right-to-left letters or marks, a browser
    would turn the punctuation round, and show a `>` as a `<`."""
    spelt = _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], visible(text))
    parts = enumerate(_RIGHT_TO_LEFT.split(spelt))
    return joined(tag("bdi", part) if number % 2 else part for number, part in parts)


def _size(action: Action) -> str:
    if action.diff and action.command is None:
        added, removed = count_changes(action.diff)
        return f"{counted(added, 'line')} added, {removed:,} removed"
    text = action.command or action.arguments or ""
    if text.count("\n") < _LINES_IN_SIGHT and len(text) <= _CHARS_IN_SIGHT:
        return ""
    return f"{counted(text.count(chr(10)) + 1, 'line')}, {counted(len(text), 'character')}"


def _approval(card: Card) -> list[Html]:
    why = "What should change?" if card.plan else "Why not? (optional)"
    words = tag("input", name="reason", placeholder=why, aria_label=why, autocomplete="off")
    reopen = tag("button.reopen", type="button", hidden="")  # it stands in for the closed field
    controls = []
    for number, one in enumerate(choices(card)):
        button = _choice(one.label, one.answer.choice, "" if number else "primary", one.answer.mode)
        is_refusal = one.answer.choice == "reject"
        controls.append(tag("div.refusal", button, words, reopen) if is_refusal else button)
    return controls


def _choice(label: str, choice: str, kind: str = "", mode: str | None = None) -> Html:
    return tag(f"button.{kind}", label, type="button", data_choice=choice, data_mode=mode)


def _question(number: int, question: Question) -> Html:
    kind = "checkbox" if question.multiple else "radio"
    options = (
        tag("label", tag("input", type=kind, name=f"q{number}", value=one), visible(one))
        for one in question.options
    )
    other = "Something else" if question.options else "Your answer"
    own = tag("input", type="text", placeholder=other, aria_label=other, autocomplete="off")
    return tag("fieldset", tag("legend", visible(question.question)), *options, own, dir="auto")
