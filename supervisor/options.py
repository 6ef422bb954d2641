"""How a supervisor is to run. A front end needs this, and none of the supervisor's code."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SupervisorOptions:
    in_memory: bool = False
    stays: bool = False  # it serves, and does not end when its terminals have left
    database_wait_s: float = 30.0
