"""What every section of an agreement shares: the names of the sides, and how fields and columns are named."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, model_validator

from recon_core.errors import did_you_mean

SideName = Literal["source", "target"]
SIDES: tuple[SideName, SideName] = ("source", "target")


def other(side: SideName) -> SideName:
    return "target" if side == "source" else "source"


def fold_name(name: str) -> str:
    """A column's name as it is paired: without regard to case, or to spaces at the ends."""
    return name.strip().casefold()


class Terms(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        for name in data:
            if name not in cls.model_fields:
                raise ValueError(f"`{name}` is not a known field. {did_you_mean(str(name), cls.model_fields)}")
        return {name: value for name, value in data.items() if value is not None}
