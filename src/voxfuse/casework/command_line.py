"""The command that reproduces a result, for a report."""

import shlex
from collections.abc import Mapping, Sequence
from typing import TypeAlias

Options: TypeAlias = Mapping[str, Sequence[object]]


def command_line(arguments: Sequence[str], options: Options) -> str:
    """An option is repeated for each of its values that is not None."""
    given = [(name, str(one)) for name, values in options.items() for one in values if one]
    return shlex.join(["voxfuse", *arguments, *(word for option in given for word in option)])
