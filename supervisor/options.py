"""How a supervisor is to run. A front end needs this, and none of the supervisor's code."""

from dataclasses import dataclass
from typing import Literal

# What a supervisor is expected to last for. A long one does all that it can before each fork, since
# only that is shared in memory. The others fork first, to use both cores, and an errand loads the
# conversation's code only if it turns out to need it.
Life = Literal["long", "turn", "one_shot"]


@dataclass(frozen=True)
class SupervisorOptions:
    in_memory: bool = False
    stays: bool = False  # it serves, and does not end when its terminals have left
    database_wait_s: float = 30.0
