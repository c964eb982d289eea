"""What all of a system's matchers keep of a recording or a speaker."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from voxfuse.features.condition import Condition
from voxfuse.matchers.base import Reference
from voxfuse.matchers.packing import nested, under
from voxfuse.types import Arrays


@dataclass(frozen=True, eq=False, slots=True)
class Voiceprint:
    arrays: Mapping[str, Arrays]
    """By matcher."""
    condition: Condition

    def for_matcher(self, name: str) -> Reference:
        return Reference(self.arrays[name], self.condition)

    def to_arrays(self) -> Arrays:
        flat = {"condition": self.condition.to_array()}
        for name, arrays in self.arrays.items():
            flat |= nested(name, arrays)
        return flat

    @classmethod
    def from_arrays(cls, flat: Arrays) -> Self:
        names = dict.fromkeys(key.partition("/")[0] for key in flat if "/" in key)
        return cls(
            {name: under(name, flat) for name in names}, Condition(*flat["condition"].tolist())
        )
