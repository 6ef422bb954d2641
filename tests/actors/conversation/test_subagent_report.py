from reprise.actors.conversation.features.jobs.subagent_feature import report_text
from reprise.actors.protocol.events import TurnEnded


def test_an_attempt_with_no_answer_gives_its_reason_and_is_not_called_a_subagent():
    stalled = TurnEnded(id="t", outcome="failed", reason="The goal is not met.")
    assert report_text(stalled, is_attempt=True) == "The goal is not met."
    assert report_text(stalled, is_attempt=False).startswith("The subagent did not finish: The")
    stopped = TurnEnded(id="t", outcome="interrupted")
    assert report_text(stopped, is_attempt=True) == "The attempt gave no answer."
