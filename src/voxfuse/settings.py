"""The base of every settings object, and the translation of its validation errors."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from voxfuse.errors import InputError


class Settings(BaseModel):
    """Frozen, checked and hashable, so that equal settings share one analysis."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def checked(cls, values: Any, *, source: object) -> Self:
        """Build settings from a user's values, or raise an `InputError` that names `source`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            causes = "; ".join(
                ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"]]))
                for fault in error.errors()
            )
            raise InputError(f"{source}: {causes.replace('Value error, ', '')}") from None
