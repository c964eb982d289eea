"""Users' text, in the one form in which it is stored and looked up."""

import unicodedata

from voxfuse.errors import InputError

MAX_CHARACTERS = 200
_UNPRINTABLE = {"Cc", "Cf", "Cs", "Zl", "Zp"}
_JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"
"""Invisible too, but part of the spelling of Persian and Indic names."""


def checked_text(text: str, what: str = "name") -> str:
    """Compose accents and drop surrounding spaces. Case is kept, and tells names apart."""
    text = unicodedata.normalize("NFC", text).strip(" \N{NO-BREAK SPACE}")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"the {what} has {len(text):,} characters; the limit is {MAX_CHARACTERS}")
    for character in text:
        if unicodedata.category(character) in _UNPRINTABLE and character not in _JOINERS:
            raise InputError(f"the {what} {text!r} holds the control character {character!r}")
    if not text.strip(_JOINERS).strip():
        raise InputError(f"the {what} is empty")
    return text
