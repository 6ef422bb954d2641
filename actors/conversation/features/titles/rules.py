"""Which messages deserve a title, which replies are one, and which stored titles are not."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from reprise.actors.text.safe_text import inert

SHORT_CHARS = 50
MIN_UNITS = 3
MAX_WORDS, MAX_CJK_CHARS, MAX_CHARS = 6, 12, 60

# Most are left as text, to be compiled when used: they would add 10 ms to every start.
_CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
_CJK_CHAR = f"[{_CJK}]"
_MENTION = re.compile(r'(?<![A-Za-z0-9_@/.-])@(?:"([^"\n]+)"|(\S+))')
_PLEASE = re.compile(r"^(?:please(?![\w'.-])|请(?![求假教柬帖客示])问?)[\s,:，]*", re.IGNORECASE)
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_PLEASANTRY = (
    r"(?:(?:hi|hello|hey|yo|there|again|everyone|reprise|good|morning|afternoon|evening|night"
    r"|thanks|thank|thx|you|so|very|much|a lot|ok|okay|yes|yep|no|sure|great|cool|nice|perfect"
    r"|got it|sounds|looks|to me|how are|doing|today|bye|goodbye|go on|go ahead|continue) "
    r"|(?:你好|您好|你们好|大家好|早上好|下午好|晚上好|早安|晚安|谢谢|多谢|非常|感谢|好的|收到|明白"
    r"|知道|辛苦|再见|在吗|继续|没问题|こんにちは|ありがとう|ございます|[嗨你您了啦啊呀吗哈嗯]) ?)+"
)
_REASONING = (
    r"(?i)(?:(?:okay|ok|so|hmm|alright)\W+)?(?:the user (?:wants|is asking|asks|asked|has asked"
    r"|said|says|would like|needs|is requesting)|(?:i|we) (?:need to|should|will) (?:generate"
    r"|create|come up|write|produce|title)|let me think|thinking process|<think)"
    r"|用户(?:想要|希望|要求|让我|在问|问的)"
)
_ANSWER = (
    r"(?i)^(?:sure|certainly|of course|okay|ok|yes|no|hello|hi|hey|sorry|thanks|done)\s*(?:[,!:]|$)"
    r"|^(?:i|here|you|your|let me|let's|(?-i:It)|this|that|there)(?:['’]\w+)? (?=[a-z])"
    r"|^(?:here|i)(?:['’]\w+| is| are| am| can| will| have)\b"
    r"|\b(?:is|are) (?:an?|the)\b|\bstands for\b"
    r"|^(?:好的|当然|抱歉|对不起|你好|您好|以下是|我(?!的|们的)|这是)|是一[种个门款]"
)
_QUESTION = (
    r"(?i)[?？¿]|[吗呢]$"
    r"|^(?:what|why|how|which|who|where|when) (?:is|are|do|does|did|can|would|should)\b"
    r"|^(?:can|could|would|do|should) (?:you|i)\b"
)
_SENTENCES = r"(?<!\bvs)(?<!\be\.g)(?<!\betc)[.!] +\S|[。！]\s*\S|\n"
_READS_AS_DONE = (
    r"(?i)(?:(?:creat|writ|delet|remov|add|updat|edit|sav|renam|mov|install|fix|chang)(?:ing|ed)"
    r"|wrote|running|ran) |(?:已经?|正在)(?:创建|写|删除|添加|修改|更新|保存|运行|安装|修复)"
)
_WRAPPING = " \t\"'`*“”‘’「」『』《》"


def _fold(text: str) -> str:
    """Letters and digits alone, in one case."""
    return "".join(re.findall(r"[^\W_]", text.casefold()))


def _own_words(message: str) -> str:
    """The message's own words, on one line."""
    text = " ".join(_MENTION.sub(" ", inert(message[:4000])).split())
    return _PLEASE.sub("", text) or text


def _words(text: str) -> int:
    return sum(bool(_fold(word)) for word in re.sub(_CJK_CHAR, " ", text).split())


def units(text: str) -> int:
    """Each Chinese or Japanese character is one, and so is each other word."""
    return len(re.findall(_CJK_CHAR, text)) + _words(text)


def short_title(message: str) -> str:
    """The title that needs no model."""
    text = _own_words(message)
    if not text:
        names = (quoted or bare for quoted, bare in _MENTION.findall(inert(message[:4000])))
        text = " ".join(name.rpartition("/")[2] for name in names)
    if len(text) <= SHORT_CHARS:
        return text
    end = SHORT_CHARS - 1
    if (space := text.rfind(" ", 0, end + 1)) >= SHORT_CHARS // 2:
        end = space
    for number in _NUMBER.finditer(text):
        if number.start() < end < number.end():
            end = number.start() or number.end()
    return text[:end].rstrip(" ,;:，、") + ("…" if end < len(text) else "")


def deserves_title(message: str) -> bool:
    said = " ".join(_MENTION.sub(" ", message).split())
    plain = " ".join(re.findall(r"[^\W_]+", said[:200].casefold())) + " "
    return units(said) >= MIN_UNITS and not (len(plain) < 60 and re.fullmatch(_PLEASANTRY, plain))


@dataclass(frozen=True)
class Rejected:
    reason: str


COPY = Rejected("the reply only repeats the message")


def judge(reply: str, message: str) -> str | Rejected:
    """The title in a model's reply, or why there is none."""
    text = inert(re.sub(r"<think>.*?(?:</think>|\Z)", "", reply, flags=re.DOTALL)).strip()
    text = re.sub(
        r"^#+ |^(?:title|标题)\W{0,2}[:：]", "", text.strip(_WRAPPING), flags=re.IGNORECASE
    )
    if _fold(text) and _fold(text) in (_fold(message), _fold(_own_words(message))):
        return COPY
    text = re.sub(r"[()（）]", "", re.sub(r" *[(（][^()（）]*[)）]", "", text))
    title = text.replace("`", "").strip(_WRAPPING + "\n").rstrip(".。!！").strip(_WRAPPING)
    too_long = (
        _words(title) > MAX_WORDS
        or len(re.findall(_CJK_CHAR, title)) > MAX_CJK_CHARS
        or len(title) > MAX_CHARS
    )
    for faulty, what in (
        (not _fold(title), "is empty"),
        (re.match(_REASONING, title), "is reasoning"),
        (re.search(_QUESTION, title), "is a question"),
        (re.search(_SENTENCES, title), "is more than one sentence"),
        (re.search(_ANSWER, title), "answers the message"),
        (too_long, "is too long"),
        (_fold(title).isdigit(), "is only a number"),
        (_cuts_a_number(title, message), "cuts a number short"),
    ):
        if faulty:
            return Rejected(f"the reply {what}")
    return " ".join(title.split())


def _cuts_a_number(title: str, message: str) -> bool:
    def numbers(text: str) -> set[str]:
        return {
            part for found in _NUMBER.findall(text) for part in found.replace(",", "").split(".")
        }

    whole = numbers(message)
    return any(
        longer.startswith(number) or longer.endswith(number)
        for number in numbers(title) - whole
        for longer in whole
    )


def is_unusable(title: str) -> bool:
    """Whether a stored title is so wrong that the short title is better."""
    return not title or bool(re.match(_REASONING, title)) or _fold(title).isdigit()


def is_glued(title: str, prompts: Sequence[str]) -> bool:
    """Whether a title is the first message with more stuck to it."""
    first, folded = _fold(prompts[0]), _fold(title)
    if not first or len(folded) <= len(first) or not folded.startswith(first):
        return False
    rest = title.removeprefix(prompts[0].strip())
    return _fold("".join(prompts)).startswith(folded) or (rest != title and rest[:1].isupper())


def is_provisional(title: str, prompts: Sequence[str]) -> bool:
    """Whether a stored title that the user did not choose is worth asking a model about."""
    first, folded = prompts[0], _fold(_PLEASE.sub("", title))
    return (
        title == short_title(first)
        or any(
            _fold(text).startswith(folded) for text in (_PLEASE.sub("", first), _own_words(first))
        )
        or is_glued(title, prompts)
        or bool(re.match(_READS_AS_DONE, title))
    )
