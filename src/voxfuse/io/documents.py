"""The one reader of TOML, and of JSON."""

import json
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from voxfuse.errors import InputError
from voxfuse.io.text import FilePath, read_text

MAX_TOML = 1_000_000


def read_toml(path: FilePath) -> dict[str, Any]:
    text = read_text(path, limit=MAX_TOML)
    with _parsing(path, "TOML"):
        return tomllib.loads(text)


def parse_json(text: str, path: FilePath, *, parse_int: Callable[[str], float] = int) -> Any:
    with _parsing(path, "JSON"):
        return json.loads(text, parse_int=parse_int)


@contextmanager
def _parsing(path: FilePath, language: str) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from None
    except ValueError as error:
        raise InputError(f"{path}: not valid {language}: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: the {language} is nested too deeply") from None
