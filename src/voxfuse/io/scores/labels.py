"""What a trial truly is, and the words that people use for it."""

from enum import IntEnum


class Label(IntEnum):
    UNKNOWN = -1
    NONTARGET = 0
    TARGET = 1
    SPOOF = 2
    """An attack on the target's identity with replayed, synthetic or converted speech."""

    @property
    def word(self) -> str:
        """The spelling in the tables that voxfuse writes."""
        return "" if self is Label.UNKNOWN else self.name.lower()


_SPELLINGS = {
    Label.TARGET: "target tgt tar 1 +1 1.0 1,0 1.00 1,00 true t yes y same genuine client mated "
    "match wahr vrai verdadero",
    Label.NONTARGET: "nontarget non imp 0 -1 0.0 0,0 0.00 0,00 false f no n different impostor "
    "imposter nonmated nonmatch falsch faux falso",
    Label.SPOOF: "spoof spoofed attack",
}
_LABELS = {word: label for label, words in _SPELLINGS.items() for word in words.split()}


def parse_label(text: str) -> Label | None:
    """Read `Target`, `TRUE`, `1`, `non-target`, `impostor`, `spoof` and the like; else None."""
    word = text.strip().casefold()
    if word.startswith("non"):
        word = word.replace("-", "").replace("_", "").replace(" ", "")
    return _LABELS.get(word)
