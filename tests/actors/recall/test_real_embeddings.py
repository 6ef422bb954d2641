from contextlib import closing

import pytest

from reprise.actors.recall import retriever
from reprise.actors.runtime.errors import Refused
from tests.support import recall_set
from tests.support.histories import save
from tests.support.recall_harness import RecallHarness, hub_variables, judge
from tests.support.sessions import store_at

pytestmark = pytest.mark.programs


async def test_the_default_model_from_the_hub_and_from_a_folder(reprise, model, monkeypatch):
    monkeypatch.setattr(retriever, "_GIVE_WAY_S", 0)
    del reprise.environment["REPRISE_RECALL_AUTO"]
    reprise.configure("[retrieval.session_recall]\nload_wait_s = 100\nimported = true")
    with closing(store_at(reprise.home / "reprise.sqlite")) as database:
        for at, (prompt, reply, _) in enumerate(recall_set.CALIBRATION):
            save(database.sql, f"s{at}", prompt, reply, folder=reprise.folder)
    reprise.run("-p", "why didn't we go with Elastic for search?", env=hub_variables())
    assert "GIN index" in model.requests[0].text and "DKIM" not in model.requests[0].text

    (folder,) = (reprise.home / "models").iterdir()
    with closing(RecallHarness(reprise.home, model=str(folder), min_score=0.4)) as rig:
        verdict = await judge(rig, recall_set.HELD_OUT, recall_set.HELD_OUT_NEW, 0.4)
    assert verdict.precision >= 0.7 and verdict.recall >= 0.4, verdict

    (folder / "model_quantized.onnx").write_bytes(b"cut short")
    with (
        closing(RecallHarness(reprise.home)) as rig,
        pytest.raises(Refused, match=f"cannot load {folder}"),
    ):
        await rig.text("any prompt at all will do")
