"""Starting a job again, on the user's word, after a reboot has ended it."""

import os

from reprise.actors.conversation.features.jobs.active_command import ShellRequest
from reprise.actors.conversation.features.jobs.commands import ShellRunner
from reprise.actors.conversation.features.jobs.shell_state import ShellStart, ShellState
from reprise.actors.conversation.features.jobs.table import JobTable
from reprise.actors.conversation.inbox import InboxItem
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.conversation import Decision
from reprise.actors.protocol.entries import Note
from reprise.actors.protocol.work import CUT_OFF_SLOT, SavedCommand, SavedWork
from reprise.actors.runtime.errors import Refused


async def restart(
    services: Services,
    table: JobTable,
    commands: ShellRunner,
    state: ShellState,
    saved: SavedCommand,
) -> None:
    """It is confined as it was, whatever the mode is now, or it is refused."""
    call = saved.call
    if saved.is_masked:
        raise Refused("invalid", "its command held a secret, which was not saved")
    if saved.folder and not os.path.isdir(saved.folder):
        raise Refused("missing", f"its folder {saved.folder} is gone")
    if saved.confined and not (saved.asks or services.settings.sandbox.enabled):
        raise Refused("invalid", "it ran in the sandbox, which this session has left")
    start = ShellStart(saved.folder, keeps_folder=False, confined=saved.confined)
    if call is not None:
        services.decisions[call] = Decision(sandboxed=saved.asks, secrets=saved.secrets)
        planned = state.plan(
            saved.command, saved.folder or str(services.folder), confined=saved.confined
        )
        start = start if planned.unreviewed else planned  # the user was shown only the command
    shell = ShellRequest(
        saved.command,
        lambda _: None,
        state,
        start,
        call=call,
        input=saved.input,
        timeout_s=saved.timeout_s,
        background=True,
        shared=saved.shared,
    )
    try:
        job = table.get((await commands.run(shell)).job or "")
    finally:
        services.decisions.pop(call or "", None)
    table.update(job, is_server=saved.is_server)
    if left := services.journal.get(CUT_OFF_SLOT, SavedWork):
        others = tuple(one for one in left.commands if one != saved)
        left = left.model_copy(update={"commands": others})
        services.journal.put(CUT_OFF_SLOT, left if others or left.status else None)
    if saved.shared:
        text = f"The user started this again, as job {job.info.id}: {job.info.label}"
        services.inbox.add(InboxItem(body=Note(text=text)))
