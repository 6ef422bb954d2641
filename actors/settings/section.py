"""The building blocks of settings."""

from typing import Annotated

from pydantic import ConfigDict, Field

from reprise.actors.runtime.message import Value

Fraction = Annotated[float, Field(gt=0, le=1)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Section(Value):
    """A table of settings, in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid")
