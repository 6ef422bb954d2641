"""Correcting our estimates by the server's receipts, as far as those can be believed."""

from reprise.actors.protocol.content import Origin
from reprise.actors.runtime.message import Value
from reprise.actors.text.tokens import MOST_SCALE

SLOT = "gauge"


class TokenCalibration(Value):
    """What was last learnt of a model, kept so that reopening needs no word with its server."""

    key: str = ""  # of the settings that chose it
    origin: Origin | None = None
    window: int | None = None
    max_output: int | None = None
    scale: float = 1.0

    def after(self, sent: int, counted: int) -> "TokenCalibration":
        """Guessing low is the costly mistake, so the scale never goes far below 1."""
        scale = min(max(counted / sent, 0.6), MOST_SCALE)
        return self.model_copy(update={"scale": round(scale + 0.005, 2)})
