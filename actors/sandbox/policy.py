"""What runs and what asks in the mode `sandboxed`, where a call is judged by its bounds."""

from collections.abc import Sequence
from pathlib import Path

from reprise.actors.permissions.paths import PathRules, PathScope
from reprise.actors.permissions.policy import PolicyDecision, judge
from reprise.actors.protocol.actions import Action
from reprise.actors.sandbox.bounds import Bounds, within
from reprise.actors.sandbox.losses import final_loss
from reprise.actors.settings.rules import granted_secrets
from reprise.actors.text.safe_text import clean


def judge_confined(
    action: Action, rules: Sequence[str], scope: PathScope, bounds: Bounds
) -> PolicyDecision:
    """For a command, a read or a write."""
    if action.kind == "run":
        return _judge_command(action, rules, bounds)
    return _judge_files(action, rules, scope, bounds)


def _judge_command(action: Action, rules: Sequence[str], bounds: Bounds) -> PolicyDecision:
    """A command that will be confined asks only for secrets, and before a loss that is final."""
    wanted = [name for name in action.secrets if name not in granted_secrets(rules)]
    needs = wanted and f"the command needs {', '.join(wanted)}, which the sandbox hides"
    if loss := final_loss(action.command or "", Path(action.folder or bounds.workspace), bounds):
        return PolicyDecision("ask", clean("; ".join(filter(None, (loss, needs or "")))))
    if needs:
        return PolicyDecision("ask", needs, tuple(f"secret({name})" for name in wanted))
    return PolicyDecision("allow")


def _judge_files(
    action: Action, rules: Sequence[str], scope: PathScope, bounds: Bounds
) -> PolicyDecision:
    """A file tool does without asking what a confined command could do, credentials aside."""
    path_rules, beyond = PathRules(scope, ()), []
    if all(within(Path(path), bounds.private) for path in action.paths):
        return PolicyDecision("allow")
    for path in map(Path, action.paths):
        if path == path_rules.plan:
            continue
        is_secret = path_rules.is_secret(path)
        if action.kind == "read":
            hidden = bounds.hidden_from(path, searching=action.tool == "grep")
            if hidden and not is_secret:
                return PolicyDecision("ask", clean(f"the sandbox hides {hidden}"))
            is_within = not hidden and not is_secret
        else:
            is_ordinary = not is_secret and not path_rules.guarded(path)
            is_within = is_ordinary and bounds.lets_write(path)
            if is_ordinary and not is_within and path.is_relative_to(bounds.workspace):
                return PolicyDecision("ask", clean(f"{path} is read-only in the sandbox"))
        if not is_within:
            beyond.append(str(path))
    return judge(action.model_copy(update={"paths": tuple(beyond)}), "accept-edits", rules, scope)
