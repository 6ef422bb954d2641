"""The settings of recall."""

from typing import Literal

from pydantic import Field

from reprise.actors.settings.headers import Headers
from reprise.actors.settings.section import Section

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"


class SessionRecall(Section):
    auto: bool = True
    scope: Literal["project", "user", "all"] = "project"
    top_k: int = Field(default=3, ge=0, le=50)
    min_score: float | None = Field(default=None, ge=0, le=1)  # None: calibrated for the model
    max_bytes: int = Field(default=2000, ge=0)  # 0: no bound
    load_wait_s: float = Field(default=0, ge=0, allow_inf_nan=False)
    debug: bool = False
    # With `base_url`, the endpoint's name for it. Without, a hub repository or a folder.
    model: str | None = None
    base_url: str | None = None
    api_key: str | None = Field(default=None, repr=False)
    api_key_env: str | None = None
    any_provider: bool = False  # `base_url` may be sent sessions that are held elsewhere
    api_key_command: str | None = Field(default=None, repr=False)
    headers: Headers | None = Field(default=None, repr=False)

    @property
    def model_key(self) -> str:
        """Vectors are saved under it, and never compared with those of another."""
        return f"{'api' if self.base_url else 'onnx'}:{self.model or DEFAULT_MODEL}"


class Retrieval(Section):
    session_recall: SessionRecall = SessionRecall()


RETRIEVAL_VARIABLES = {
    "REPRISE_RECALL_AUTO": "retrieval.session_recall.auto",
    "REPRISE_RECALL_DEBUG": "retrieval.session_recall.debug",
}
