"""The table of built-in slash commands.

Help, completion, the lists of every front end, docs/commands.md and the names that a user's own
command may not take all come from it.
"""

import re
from dataclasses import dataclass

from reprise.actors.runtime.errors import Refused

CONVERSATION = "conversation"  # a feature of the conversation runs it
FRONT_END = "front end"  # only the front ends that have a handler of their own for it

# Placeholders for a sentence, in which only the first word can be meant as a flag.
_PROSE = re.compile(r"question|request|hint|focus|words|note|goal|wishes|rule|…", re.IGNORECASE)
_FLAG = re.compile(r"--?[A-Za-z][\w-]*")
_ONLY_FLAGS = re.compile(r"(\[--[a-z-]+\] ?)*")
_END_OF_FLAGS = re.compile(r"--(?:\s+|\Z)")


@dataclass(frozen=True)
class CommandSpec:
    """One row of the table.

    `handler` is "module.function" in this package, which is imported when the command first runs,
    or else `CONVERSATION` or `FRONT_END`.
    """

    synopsis: str  # the name, and then the words that it takes, with every flag
    handler: str
    description: str
    aliases: str = ""  # separated by spaces
    needs_model: bool = False
    attaches: bool = False  # its words become a message, which may have files
    only_sets: bool = False  # its words set something of the session, and have no other effect
    in_shell: str = ""  # what does the same from the shell, for a front end that lacks it
    replaceable: bool = False  # a user's command may take its name, so it is run as those are

    @property
    def name(self) -> str:
        return self.synopsis.partition(" ")[0]

    @property
    def usage(self) -> str:
        return self.synopsis.partition(" ")[2]

    @property
    def may_prompt(self) -> bool:
        """Whether it can become a message to the model."""
        return self.attaches or self.handler == CONVERSATION

    def checked(self, words: str) -> str:
        """The words for the handler, without a leading `--`, which makes the rest plain text.

        Raises `Refused` for words after a command that takes none, and for a flag that it does not
        have. The words themselves are not repeated, since after /login they may be a key.
        """
        known = _FLAG.findall(self.usage)
        given = [word.partition("=")[0] for word in words.split() if word not in known]
        if given and _ONLY_FLAGS.fullmatch(self.usage):
            but = f" but {' and '.join(known)}" if known else ""
            raise Refused("invalid", f"/{self.name} takes no arguments{but}")
        if escaped := _END_OF_FLAGS.match(words):
            return words[escaped.end() :]
        given = [word for word in given if word not in known]
        for word in given[:1] if _PROSE.search(self.usage) else given:
            is_removal = "-name" in known and not word.startswith("--")  # as in /tag -old
            if _FLAG.fullmatch(word) and not is_removal:
                advice = f"Use /{self.synopsis}, or put -- first if it is text"
                raise Refused("invalid", f"/{self.name} has no option {word[:60]}. {advice}")
        return words


# ruff: noqa: E501
# fmt: off
_ = CommandSpec
COMMANDS = (
    _("adopt [words]", "adopt.adopt", "Use another agent's rules, hooks and MCP servers; add words to choose among its files"),
    _("agents", CONVERSATION, "List the types of subagent, with their tools and models"),
    _("approvals [mode | revoke rule]", "permissions.approvals", "Choose the permission mode; list and revoke what is allowed", "permissions", only_sets=True),
    _("aside question", "context.aside", "Ask a side question, even during a turn; the conversation is unchanged"),
    _("attempts [N|models [request] | keep N | diff N | discard | off]", "attempts.attempts", "Try a request several times in worktrees; compare them, and keep one", attaches=True),
    _("blame path[:lines] | --open ID", "blame.blame", "Show which prompts wrote a file's lines, and open their turns"),
    _("bootstrap [wishes]", CONVERSATION, "Have the model draft the project's AGENTS.md", needs_model=True),
    _("budget [USD | N tokens | clear]", CONVERSATION, "Show or limit what this session and its subagents may spend", only_sets=True),
    _("clone [--worktree] [title]", "sessions.clone", "Continue in a copy of this conversation"),
    _("compact [hint]", "context.compact", "Replace older messages with a summary, to make room", "condense summarize", needs_model=True),
    _("compaction [edit|undo|history|write]", "context.compaction", "Read, edit or undo the summary from /compact, or open the history before it"),
    _("continue", FRONT_END, "Go back to the previous session, or to the latest", in_shell="reprise --continue"),
    _("copy [code]", FRONT_END, "Copy the last answer, or its last code block"),
    _("deep-plan goal", CONVERSATION, "Research read-only, and write a dated plan file", needs_model=True),
    _("detach", FRONT_END, "Leave, and let the work go on", in_shell="reprise --detach MESSAGE"),
    _("diff [working | branch [BASE] | turn | N]", "diff.diff", "Show what the session, the working tree, the branch or a turn changed; N counts back, so 1 is the last turn"),
    _("exit", FRONT_END, "Stop this terminal's work and leave", "quit"),
    _("export [path|html|jsonl] [--no-redact]", "export.export", "Write the conversation as Markdown, a web page or a bundle"),
    _("extensions [restart NAME]", "processes.extensions", "Show the extensions and what they add, or restart one"),
    _("find [words]", FRONT_END, "Search this conversation, newest first", in_shell="reprise sessions search WORDS"),
    _("fork [--worktree] [N|words]", "sessions.fork", "Start a new session from before a message"),
    _("goal [command… | clear]", CONVERSATION, "Keep the work going until a command succeeds, or show that goal", only_sets=True),
    _("help", FRONT_END, "List the keys and commands"),
    _("hooks", CONVERSATION, "List the hooks, and where they come from"),
    _("import file | --from TOOL", FRONT_END, "Start a session from a bundle, another agent's session or any text", in_shell="reprise sessions import FILE"),
    _("instructions", CONVERSATION, "Show which instruction files are loaded"),
    _("jobs [id | stop id]", "processes.jobs", "List, read and stop background jobs", "tasks"),
    _("land [NAME] [--resolve] [--again] [--no-check]", "worktrees.land", "Merge a worktree's work into the main checkout", attaches=True),
    _("login", FRONT_END, "Connect a model: a key, your own server or the local one"),
    _("logout", FRONT_END, "Sign out, and remove the saved connection"),
    _("mcp [restart NAME]", "processes.mcp", "Show the MCP servers and their tools, or restart one"),
    _("model [name]", "models.model", "Choose this conversation's model", needs_model=True, only_sets=True),
    _("name [title]", "sessions.name", "Give this session a title", "rename", only_sets=True),
    _("new [--worktree] [title]", "sessions.new", "Start a new session; this one goes on", "clear", in_shell="reprise --name TITLE"),
    _("notes [add|remove …]", CONVERSATION, "List the project's notes, or add or remove one"),
    _("pin [N|words]", "context.pin", "Keep a message word for word through summaries, or unpin it"),
    _("plan [request]", "permissions.plan", "Enter or leave plan mode, in which the model changes nothing", attaches=True),
    _("ps", "overview.running", "Show the work that runs in every terminal and worktree"),
    _("recall WORDS", FRONT_END, "Search every saved conversation", in_shell="reprise sessions search WORDS"),
    _("redo [--force]", "rewind.redo", "Take back the last undo or rewind"),
    _("reload", "models.reload", "Read the settings and instructions again"),
    _("remember note", CONVERSATION, "Add a line to the project's AGENTS.md"),
    _("remote [copy|status|stop]", FRONT_END, "Pair a phone, through your relay", in_shell="reprise remote"),
    _("resume [--summarized] [n | id | name | --tag NAME]", FRONT_END, "Open a session: from a list, or by its place, id or name", "sessions history open", in_shell="reprise --session ID"),
    _("retry", CONVERSATION, "Continue a turn that failed or was interrupted, or skip the wait before a retry"),
    _("revert [N|words] [--force] [--uncertain]", "rewind.revert", "Take back one turn's changes to files, and keep the later ones"),
    _("review [working | branch [BASE] | session] [focus]", CONVERSATION, "Have a fresh read-only subagent look for faults in the changes", replaceable=True),
    _("rewind [N|words] [--files|--conversation] [--force] [--uncertain]", "rewind.rewind", "Go back to before a message; N counts forwards, so 1 is the first turn", "restore checkpoints"),
    _("session", "usage.facts", "Show this session's id, folder, model and size"),
    _("share [name]", "export.share", "Write a web page with secrets redacted"),
    _("skills", CONVERSATION, "List the skills, and where they come from"),
    _("summary [focus]", "context.summary", "Sum up the conversation for you; the conversation is unchanged"),
    _("tag [name | -name]...", "sessions.tag", "Tag this session, or untag it", only_sets=True),
    _("takeover", "sessions.take_over", "Take a session over from the terminal that holds it"),
    _("thinking [level]", "models.thinking", "Choose how hard the model thinks", only_sets=True),
    _("tree [id|words]", "rewind.tree", "Go to any message, on any branch"),
    _("trust", FRONT_END, "See what this project's settings would run, and allow it", in_shell="reprise trust"),
    _("undo [--force] [--uncertain]", "rewind.undo", "Take back the last turn, with its files"),
    _("unshare", "export.unshare", "Delete what /share wrote"),
    _("usage", "usage.usage", "Show the tokens and cost, by model", "cost"),
    _("web [port|copy|stop]", FRONT_END, "Show these conversations in a browser too", in_shell="reprise web"),
    _("window", "usage.window", "Show what fills the context window", "context"),
    _("worktrees [open NAME | discard NAME]", "worktrees.worktrees", "List the worktrees and their changes; open or discard one"),
)
# fmt: on

# The menu of commands begins with these.
EVERYDAY = (
    *("diff", "undo", "new", "resume", "model", "review", "plan", "help"),
    *("compact", "rewind", "ps", "land", "usage", "jobs", "copy"),
)
BY_NAME = {
    name: one
    for one in COMMANDS
    if not one.replaceable
    for name in (one.name, *one.aliases.split())
}


def split_flags(words: str, *flags: str) -> tuple[str, set[str]]:
    """The words without these flags, and the flags that were among them."""
    return " ".join(one for one in words.split() if one not in flags), {*words.split()} & {*flags}
