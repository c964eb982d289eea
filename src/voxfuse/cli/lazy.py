"""Groups whose commands are imported when they are named, so that each starts quickly."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

from voxfuse.errors import VoxfuseError


@dataclass(frozen=True, eq=False)
class _Commands(Mapping[str, Any]):
    package: str
    names: Sequence[str]

    def __getitem__(self, name: str) -> Any:
        if name not in self.names:
            raise KeyError(name)
        identifier = name.replace("-", "_")
        module = import_module(f"{self.package}.{identifier}")
        holder = typer.Typer(add_completion=False)
        if hasattr(module, "app"):
            holder.add_typer(module.app, name=name)
        else:
            holder.command(name, cls=getattr(module, "Command", None))(getattr(module, identifier))
        return typer.main.get_group(holder).commands[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def lazy_group(package: str, names: Sequence[str]) -> type[TyperGroup]:
    """Each name is a module of `package`, which holds a function of that name or a Typer `app`.

    A module may also hold `Command`, the class that parses its function's arguments.
    """

    class Group(TyperGroup):
        def __init__(self, **options: Any) -> None:
            options["commands"] = _Commands(package, names)
            super().__init__(**options)

        def invoke(self, ctx: Any) -> Any:
            try:
                return super().invoke(ctx)
            except (BrokenPipeError, EOFError) as error:  # Typer would exit with 1, a rejection.
                raise VoxfuseError(f"a connection or the output was closed: {error!r}") from None

    return Group
