"""The log from which a user tunes `min_score`. It holds no word of any conversation."""

import hashlib
import json
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from reprise.actors.protocol.recall import Exchange, Recall
from reprise.actors.runtime.files import open_log
from reprise.actors.text.figures import utc_stamp

CANDIDATES = 20
_MAX_BYTES = 8 << 20


def note(
    request: Recall,
    threshold: float,
    candidates: Sequence[tuple[Exchange, float]],
    injected: Sequence[Exchange],
) -> None:
    """One line of JSON for a turn."""
    scope, chosen = request.requester.scope, {one.hit for one in injected}
    record = {
        "at": utc_stamp(time.time()),
        "session": scope.session,
        "query": hashlib.sha256(request.prompt.encode()).hexdigest()[:12],
        "model": request.requester.settings.model_key,
        "min_score": round(threshold, 3),
        "candidates": [
            {
                "session": one.info.id,
                "entry": one.said[0].entry,
                "score": round(score, 3),
                "injected": one.hit in chosen,
            }
            for one, score in candidates
        ],
    }
    with suppress(OSError), open_log(Path(scope.home, "recall-debug.log"), _MAX_BYTES) as log:
        log.write(json.dumps(record) + "\n")
