"""The file that `/deep-plan` writes."""

import pytest

from reprise.actors.conversation.features.commands import deep_plan
from reprise.actors.conversation.prompt.documents import Unusable


def test_a_plan_is_named_for_its_goal_and_never_replaces_or_escapes(world):
    first, second = (deep_plan.write(world.project, "../Fix it!", text) for text in "ab")
    assert first.name.endswith("-fix-it.md") and second.name.endswith("-fix-it-2.md")
    assert first.read_text() == "a\n"
    assert [deep_plan.slug(goal) for goal in ("?!", "迁移 缓存", "x" * 99)] == [
        "plan",
        "迁移-缓存",
        "x" * 50,
    ]
    (world.root / "other").mkdir()
    (world.root / "other/.reprise").symlink_to(world.project / ".reprise")
    with pytest.raises(Unusable, match="link"):
        deep_plan.write(world.root / "other", "goal", "plan")
