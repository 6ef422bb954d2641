"""Messages about recording what commands, hooks and plugins do to files."""

from reprise.actors.runtime.message import Done, Message, Returns, Value


class SpoolSpec(Value):
    """Where one call's changes are saved until they are journaled."""

    file: str
    git_folder: str  # for what it does to repositories
    call: str
    workspace: str
    data_folder: str
    ignored_bytes: int  # what is left of the turn's budget for ignored files
    parent_workspace: str = ""  # of an isolated subagent; its files are saved too


class SwitchSpool(Message, Returns[Done]):
    """To an actor that traces: complete the spool and go on in this one. None pauses recording."""

    spool: SpoolSpec | None


# To the conversation that the user can rewind, which records for its subagents too.


class RecordingBegan(Message):
    spool: SpoolSpec | None  # None: the call must run untraced


class BeginRecording(Message, Returns[RecordingBegan]):
    actor: str  # the address of the actor that runs the call
    call: str
    untraced: str = ""  # why it cannot be traced
    is_running: bool = False  # a plugin, which is given its spool by `SwitchSpool`


class ChangedPaths(Message):
    by_call: dict[str, tuple[str, ...]]  # their names


class ListChangedPaths(Message, Returns[ChangedPaths]):
    """What these calls of a subagent's have touched."""

    calls: frozenset[str]
    were_cut_off: bool = False  # so the temporary files that they left are removed


class CollectChanges(Message, Returns[Done]):
    """Journal what the actor's processes have changed so far."""

    actor: str
    call: str
    final: bool  # whether the recording ends
