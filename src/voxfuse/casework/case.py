"""What a case report states beside the result: `case.toml`, and the command that was run."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, StringConstraints, field_validator

from voxfuse.io.text import FilePath, read_toml
from voxfuse.settings import Settings
from voxfuse.tasks.comparison import ENFSI_SCALE

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Case(Settings):
    """What only the examiner can say about a case."""

    same_speaker: Text
    different_speaker: Text
    """The two propositions."""
    population: Text
    """Who else could have spoken, and where the sample of them comes from."""
    reference: str = ""
    examiner: str = ""
    notes: str = ""
    speaker_ids: tuple[Text, ...] = ()
    """Any names by which a corpus might list the case's speakers."""
    sex: Literal["F", "M"] | None = None
    """The phonetic measures are set against the population's speakers of this sex only."""
    scale: dict[Text, Annotated[float, Field(gt=1)]] = Field(
        default=dict(ENFSI_SCALE), min_length=1
    )
    """The words for each level of support, with its least ratio."""

    @field_validator("scale")
    @classmethod
    def _in_order(cls, scale: dict[str, float]) -> dict[str, float]:
        if len(set(scale.values())) < len(scale):
            raise ValueError("each level needs its own ratio")
        return dict(sorted(scale.items(), key=lambda level: level[1]))

    @classmethod
    def load(cls, path: FilePath) -> Self:
        return cls.checked(read_toml(path), source=path)


Options: TypeAlias = Mapping[str, Sequence[object]]


def command_line(arguments: Sequence[str], options: Options) -> str:
    """Return the command that reproduces a result, with an option for each value that is given."""
    given = [(name, str(one)) for name, values in options.items() for one in values if one]
    return shlex.join(["voxfuse", *arguments, *(word for option in given for word in option)])
