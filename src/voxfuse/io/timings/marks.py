"""Labels that aligners and transcribers put where nobody speaks."""

import re

_MARK = re.compile(
    r"!?sil|SIL|!SIL|sp|spn|SPN|nsn|NSN|pau|h#"
    r"|<[^<>]*>|\[[^\[\]]*\]|\{[^{}]*\}|\([^()]*\)|\+\+[^+]*\+\+|[\W_]*"
)


def is_speech(label: str) -> bool:
    """False for a silence or noise mark, anything wholly in brackets, and bare punctuation."""
    return not _MARK.fullmatch(label)
