"""The list of everything that joins a conversation. A new feature is one more line here."""

from reprise.actors.conversation.context.manager import ContextManager
from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.features.adoption import AdoptionOffer
from reprise.actors.conversation.features.agents.feature import AgentFiles
from reprise.actors.conversation.features.attempts.feature import AttemptsFeature
from reprise.actors.conversation.features.budget import BudgetFeature
from reprise.actors.conversation.features.commands.deep_plan import DeepPlanFeature
from reprise.actors.conversation.features.commands.inclusions import Inclusions
from reprise.actors.conversation.features.commands.markdown import MarkdownCommands
from reprise.actors.conversation.features.commands.registry import Slashes
from reprise.actors.conversation.features.denials import DenyRules
from reprise.actors.conversation.features.diagnostics.feature import DiagnosticsFeature
from reprise.actors.conversation.features.dialogue import DialogueFeature
from reprise.actors.conversation.features.goals.feature import GoalFeature
from reprise.actors.conversation.features.hooks.feature import HooksFeature
from reprise.actors.conversation.features.hooks.work import WorkHooks
from reprise.actors.conversation.features.instructions.commands import InstructionCommands
from reprise.actors.conversation.features.instructions.nested import NestedInstructions
from reprise.actors.conversation.features.jobs.feature import JobsFeature
from reprise.actors.conversation.features.jobs.subagent_feature import SubagentFeature
from reprise.actors.conversation.features.location import LocationFeature
from reprise.actors.conversation.features.network import NetworkFeature
from reprise.actors.conversation.features.notes.feature import NotesFeature, NotesOnExit
from reprise.actors.conversation.features.output_schema import OutputSchemaFeature
from reprise.actors.conversation.features.plan_card import PlanCard
from reprise.actors.conversation.features.plugins.feature import PluginsFeature
from reprise.actors.conversation.features.recall.feature import DeletedExcerpts, RecallFeature
from reprise.actors.conversation.features.review.feature import ReviewFeature
from reprise.actors.conversation.features.rewind.feature import RewindFeature
from reprise.actors.conversation.features.routing import Routing
from reprise.actors.conversation.features.sandbox import SandboxFeature
from reprise.actors.conversation.features.skills.feature import SkillsFeature
from reprise.actors.conversation.features.stale_files import StaleFiles
from reprise.actors.conversation.features.titles.feature import TitlesFeature
from reprise.actors.conversation.features.web_search import WebSearchFeature
from reprise.actors.conversation.features.worktrees.feature import WorktreeFeature
from reprise.actors.conversation.model_connection import ModelConnection
from reprise.actors.conversation.prompt.builder import PromptBuilder
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn.approvals import Approvals
from reprise.actors.conversation.turn.runner import TurnRunner
from reprise.actors.conversation.turn.scheduler import TurnScheduler
from reprise.actors.conversation.turn.user_messages import UserMessages
from reprise.actors.conversation.turn.waits import Waits


def all_features(
    services: Services,
    scheduler: TurnScheduler,
    runner: TurnRunner,
    connection: ModelConnection,
    waits: Waits,
    prompt_builder: PromptBuilder,
    context: ContextManager,
    approvals: Approvals,
) -> list[Feature]:
    """In the order in which they are called, which is also that of their tools and their sections
    of the system prompt."""
    messages = UserMessages(services, scheduler)
    plan_card = PlanCard(services, approvals, messages)
    rewind = RewindFeature(services, connection)
    network = NetworkFeature(services, approvals)
    jobs = JobsFeature(services, approvals, rewind, network, scheduler.start_turn_if_due)
    routing = Routing(services, connection, approvals)
    inclusions = Inclusions(services, approvals, jobs, prompt_builder, routing.use_for_turn)
    hooks = HooksFeature(services, rewind.recorded)
    goals = GoalFeature(services, jobs, lambda: context.max_result_chars)
    return [
        routing,  # first, since it decides the settings
        approvals,
        DenyRules(services),
        AdoptionOffer(services),
        connection,
        waits,
        prompt_builder,
        context,  # it looks at a turn's last entry before others add theirs
        messages,
        rewind,  # a rewind that was cut off decides which branch the next two repair
        runner,
        jobs,
        *([SubagentFeature(services, scheduler)] if services.delegation else []),
        DiagnosticsFeature(services),  # a late error comes before a goal is judged
        BudgetFeature(services, jobs.table),  # after a subagent has said what it spent
        OutputSchemaFeature(services),  # so that no check is run for an answer that is sent back
        goals,
        AttemptsFeature(services, jobs.subagents, goals),
        DialogueFeature(services, approvals),
        WebSearchFeature(services, connection, prompt_builder),
        Slashes(services, messages),
        TitlesFeature(services, connection),
        LocationFeature(services, prompt_builder),
        WorktreeFeature(services, prompt_builder, rewind, jobs),
        StaleFiles(services, rewind.journal_jobs),
        MarkdownCommands(services, inclusions),  # one of these holds over a skill of the same name
        SkillsFeature(services, prompt_builder, inclusions),
        AgentFiles(services),  # one of these holds over an extension's of the same name
        ReviewFeature(
            services, rewind, jobs.subagents, approvals, lambda: context.max_result_chars
        ),
        DeepPlanFeature(services, plan_card),
        plan_card,  # after the feature that may write its plan
        NotesFeature(services, prompt_builder),
        NotesOnExit(services, connection, context),
        InstructionCommands(services, prompt_builder),
        NestedInstructions(services, prompt_builder, lambda: context.max_result_chars),
        DeletedExcerpts(services),
        RecallFeature(services),
        SandboxFeature(services),
        network,
        PluginsFeature(services, prompt_builder, approvals, rewind.recorded, jobs.start_watch),
        WorkHooks(services, hooks),
        hooks,  # last, so that hooks see the rest done
    ]
