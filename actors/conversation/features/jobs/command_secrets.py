"""Learning the secrets that a command may print, before it starts."""

from pathlib import Path

import trio

from reprise.actors.conversation.features.jobs.active_command import ShellRequest
from reprise.actors.conversation.services import Services
from reprise.actors.secrets.mentions import computes_names, credential_names, mentioned_files


async def learn_secrets(services: Services, shell: ShellRequest) -> None:
    files: list[str] = []
    if credential_names(shell.command):
        files = await trio.to_thread.run_sync(_files_for, services, shell, abandon_on_cancel=True)
    await services.current_mask(files)
    if shell.shared and "git" in shell.command:
        await _mask_history(services, shell)


def _files_for(services: Services, shell: ShellRequest) -> list[str]:
    """The credential files that it names, and those of nearby projects if it may mean them."""
    kept = {name: value for name, value in shell.start.variables.items() if value is not None}
    environment = {**services.environment, **kept}
    files = mentioned_files(shell.command, Path(shell.start.folder or services.folder), environment)
    if computes_names(shell.command):
        from reprise.actors.sandbox.other_credentials import other_credentials  # seldom needed

        user = Path(environment.get("HOME") or services.folder)
        files += other_credentials(services.folder, user)
    return files


async def _mask_history(services: Services, shell: ShellRequest) -> None:
    """Adds the secrets of the old versions of files that the command may print. If the user
    approved reading such a file, the command shows them."""
    from reprise.actors.secrets import committed  # which a run without git never needs

    if not (committed.named_files(shell.command) or committed.named_objects(shell.command)):
        return
    where = (Path(shell.start.folder or services.folder), services.tool_environment())
    found = await trio.to_thread.run_sync(
        committed.committed_secrets, shell.command, *where, abandon_on_cancel=True
    )
    services.mask.add(found)
    if shell.call is not None and shell.call in services.shown_secrets:
        services.shown_secrets[shell.call] |= {secret.value for secret in found}
