"""Cards: an approval, a plan, or the model's questions.

A card can appear in the middle of a sentence, so it takes no key until the keyboard has been
still for a moment, and letters never answer it: they go on into the draft.
"""

from enum import Enum, auto

from reprise.actors.protocol.actions import Action, Card, Question
from reprise.actors.protocol.conversation import AnswerCard
from reprise.actors.text.diff_model import parse
from reprise.actors.text.figures import counted, short_path
from reprise.actors.text.safe_text import inert, visible
from reprise.actors.transcripts.calls import verb_of
from reprise.ui.session.card_choices import CardChoice, choices
from reprise.ui.terminal.canvas import hints, restyled, rule
from reprise.ui.terminal.diff_rows import count_spans, diff_rows
from reprise.ui.terminal.rows import Row, clip_row, fold, head, indented, plain, wrap
from reprise.ui.terminal.widgets.line_edit import LineEdit

PAUSE_S = 0.6
_EXPLAIN = "Reject, and say why"
_TYPING_KEYS = ("enter", "backspace", "tab", "paste", "ctrl j", "ctrl w")


class KeyOutcome(Enum):
    TAKEN = auto()
    PASSED = auto()  # the key is the draft's
    HELD = auto()  # an enter that was typed before the card could be seen
    EXPAND = auto()
    EDIT = auto()  # the plan is to be opened in the user's editor


class CardForm:
    """One card on screen, and the answer that is being given to it. It does no I/O: `press` returns
    the `AnswerCard` to send, or says what became of the key.
    """

    def __init__(self, card: Card, folder: str, now: float, *, esc_rejects: bool = True) -> None:
        self.card = card
        self.sent = False
        self._folder = folder
        self._esc_rejects = esc_rejects
        self._typed_at = now
        self._seen = False  # the keyboard has paused since it appeared
        self._engaged = False  # the last key was the card's
        self._digits = ""  # kept out of the draft, as they may be an answer
        self._selected = 0
        self._ticked: set[int] = set()
        self._answers: list[str] = []
        self._line: LineEdit | None = None
        self._body: tuple[int, list[Row]] | None = None

    def appear(self, now: float) -> None:
        """Start the pause again, because the card has come back into view."""
        self._typed_at, self._seen, self._engaged = now, False, False
        self._digits = ""

    def wait_s(self, now: float) -> float:
        """How long until it takes a key."""
        return 0.0 if self._engaged else max(0.0, self._typed_at + PAUSE_S - now)

    def press(self, key: str, now: float, drafting: bool) -> KeyOutcome | AnswerCard:
        if key == "ctrl o":  # it answers nothing, so it need not wait
            return KeyOutcome.EXPAND
        ready = not self.wait_s(now) and not self.sent
        self._seen |= ready
        if ready and (outcome := self._take(key, drafting)) is not None:
            self._engaged = True
            withholds = drafting and key.isdigit() and self._line is None
            self._digits = self._digits + key if withholds else ""
            self.sent = isinstance(outcome, AnswerCard)
            return outcome
        if len(key) == 1 or key in _TYPING_KEYS:
            self._typed_at, self._engaged = now, False
        return KeyOutcome.HELD if key == "enter" and not self._seen else KeyOutcome.PASSED

    def give_back(self) -> str:
        """The digits that it kept, once further typing shows that they belong to the draft."""
        if self._engaged:
            return ""
        digits, self._digits = self._digits, ""
        return digits

    @property
    def title(self) -> str:
        card = self.card
        if card.action is not None:
            what = "Command" if card.action.command else verb_of(card.action.tool)
            title = f"{what} needs your permission"
        elif card.plan is not None:
            title = "The plan is ready"
        elif len(card.questions) > 1:
            title = f"Question {self._number + 1} of {len(card.questions)}"
        else:
            title = "Question"
        return " · ".join(filter(None, (inert(card.asker or ""), title)))

    def body(self, width: int) -> list[Row]:
        action, plan, inner = self.card.action, self.card.plan, max(1, width - 3)
        if self.card.questions:
            return indented(wrap([("bold", visible(self._question.question))], inner))
        if self._body is None or self._body[0] != width:
            text = visible(plan.text) if plan else ""  # not as Markdown, which can hide text
            rows = self._action_rows(action, inner) if action else wrap([("", text)], inner)
            self._body = (width, indented(rows))
        return self._body[1]

    def rows(
        self, width: int, height: int, now: float, drafting: bool, ours: bool = True
    ) -> list[Row]:
        ready = ours and not self.wait_s(now)
        restored: Row = [("dim", "restored · not yet run")] if self.card.restored else []
        top = rule(width, [("warning", self.title)], restored if width > 60 else [], "warning")
        why = [visible(self.card.reason), "" if width > 60 or not restored else restored[0][1]]
        reason = wrap([("dim", " · ".join(filter(None, why)))], max(1, width - 3))[:3]
        foot = [
            *(indented(reason) if any(why) else []),
            [],
            *self._option_rows(width, ready, drafting),
        ]
        waiting = "Pause typing to answer" if ours else "The other terminal can answer this"
        foot.append([("dim", f"  {hints(self._hint(drafting) if ready else waiting, width - 2)}")])
        body, space = self.body(width), max(2, height - len(foot) - 1)
        if len(body) > space:
            more = f"  … {counted(len(body) - space + 1, 'more line')} · ctrl+o shows all"
            body = [*body[: space - 1], [("warning", more)]]
        return [clip_row(row, width) for row in (top, *body, *foot)]

    @property
    def _number(self) -> int:
        return min(len(self._answers), len(self.card.questions) - 1)

    @property
    def _question(self) -> Question:
        return self.card.questions[self._number]

    @property
    def _multiple(self) -> bool:
        return bool(self.card.questions) and self._question.multiple

    def _choices(self) -> list[CardChoice]:
        found, card = choices(self.card), self.card
        at = next(n for n, one in enumerate(found) if one.answer.choice == "reject")
        if card.plan is None:
            found.insert(at + 1, CardChoice(_EXPLAIN, found[at].answer))
        else:
            found.insert(at, CardChoice("Edit the plan", AnswerCard(card=card.id, choice="edit")))
        return found

    def _labels(self) -> list[str]:
        if not self.card.questions:
            return [one.label for one in self._choices()]
        options = self._question.options
        return [*map(visible, options), "Something else" if options else "Write an answer"]

    def _take(self, key: str, drafting: bool) -> KeyOutcome | AnswerCard | None:
        if self._line is not None:
            return self._edit(self._line, key)
        count = len(self._labels())
        deliberate = self._engaged or not drafting
        if key in ("up", "down"):
            if deliberate:
                self._selected = (self._selected + (1 if key == "down" else -1)) % count
        elif count == 1 and not drafting and (len(key) == 1 or key == "paste"):
            self._line = LineEdit("")
            return self._edit(self._line, key)
        elif key in tuple("123456789"[:count]):
            self._selected = int(key) - 1
            if not drafting:  # in a draft it might be a number, so enter must follow
                return self._tick() if self._multiple else self._choose()
        elif key == " " and self._multiple and deliberate:
            return self._tick()
        elif key == "enter" and deliberate:
            return self._choose()
        elif key == "esc" and deliberate and self._esc_rejects:
            return AnswerCard(card=self.card.id, choice="stop")
        else:
            return None
        return KeyOutcome.TAKEN

    def _edit(self, line: LineEdit, key: str) -> KeyOutcome | AnswerCard | None:
        if key == "esc":
            self._line = None
        elif key == "enter" and not self.card.questions:
            return AnswerCard(card=self.card.id, choice="reject", reason=line.text)
        elif key == "enter":
            return self._answer(line.text) if line.text.strip() else KeyOutcome.TAKEN
        elif not line.press(key):
            return None
        return KeyOutcome.TAKEN

    def _tick(self) -> KeyOutcome | AnswerCard:
        if self._selected == len(self._question.options):
            return self._choose()
        self._ticked ^= {self._selected}
        return KeyOutcome.TAKEN

    def _choose(self) -> KeyOutcome | AnswerCard:
        if not self.card.questions:
            chosen = self._choices()[self._selected]
            if chosen.answer.choice == "edit":
                return KeyOutcome.EDIT
            if chosen.answer.choice != "reject" or not (self.card.plan or chosen.label == _EXPLAIN):
                return chosen.answer
        elif self._selected < len(self._question.options):
            self._ticked = self._ticked or {self._selected}
            return self._answer()
        self._line = LineEdit("")
        return KeyOutcome.TAKEN

    def _answer(self, own_words: str = "") -> KeyOutcome | AnswerCard:
        picked = [self._question.options[index] for index in sorted(self._ticked)]
        answers = [*self._answers, ", ".join(filter(None, (*picked, own_words.strip())))]
        if len(answers) == len(self.card.questions):
            return AnswerCard(card=self.card.id, answers=tuple(answers))
        self._answers, self._selected, self._ticked, self._line = answers, 0, set(), None
        return KeyOutcome.TAKEN

    def _action_rows(self, action: Action, width: int) -> list[Row]:
        rows: list[Row] = []
        files = parse(visible(action.diff or ""))
        counts = count_spans(*files[0].counts) if len(files) == len(action.paths) == 1 else []
        if action.command is not None:
            if action.folder is not None:
                where = visible(short_path(action.folder, self._folder)).replace("\n", "\\n")
                rows += fold([("dim", "in "), ("bold", where)], width)
            rows += fold([("dim", "$ "), ("bold", visible(action.command))], width)
        elif action.source is not None:
            rows += fold([("bold", visible(action.source).replace("\n", "\\n"))], width)
            rows += fold([("", visible(action.arguments or ""))], width)
        else:
            names = [short_path(path, self._folder) for path in action.paths]
            for name in filter(None, (action.url, *names)):
                rows += fold([("bold", visible(name).replace("\n", "\\n")), *counts], width)
        return rows + diff_rows(files, width, named=bool(counts))

    def _option_rows(self, width: int, ready: bool, drafting: bool) -> list[Row]:
        rows: list[Row] = []
        labels = self._labels()
        for index, label in enumerate(labels):
            chosen = index == self._selected and ready and (self._engaged or not drafting)
            style = "brand" if chosen else "" if ready else "dim"
            if self._multiple and index < len(labels) - 1:
                label = f"[{'x' if index in self._ticked else ' '}] {label}"
            first, *rest = wrap([(style, label)], max(1, width - 8))
            rows += [
                [(style, f"  {'>' if chosen else ' '} {index + 1}. "), *first],
                *indented(rest, 7),
            ]
        if self._line is not None:
            typed, column = self._line.row(max(1, width - 9))
            at = len(head(plain(typed), column))
            rows += indented([restyled([*typed, ("", " ")], at, at + 1, "selection")], 7)
        return rows

    def _hint(self, drafting: bool) -> str:
        if self._line is not None:
            keys = "enter sends · esc goes back"
            return f"Say what to change · {keys}" if self.card.plan else keys
        if drafting and not self._engaged:
            return "A number or ↓, then enter, answers"
        refusal = "rejects" if self.card.action else "closes" if self.card.plan else "declines"
        how = "A number or space ticks · enter" if self._multiple else "A number or enter"
        return f"{how} answers · esc {refusal if self._esc_rejects else 'goes back'}"
