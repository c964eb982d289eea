"""What a calibrated system keeps of its population and its validation, for reports."""

import base64
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import safetensors.numpy

from voxfuse.features.speech.condition import Condition
from voxfuse.io.scores import LOG10_LR, ScoreTable
from voxfuse.matchers.packing import to_safetensors, under
from voxfuse.settings import Settings
from voxfuse.system.comparison import Role
from voxfuse.types import Arrays, Floats, Ints

ROLES: tuple[Role, Role] = ("known", "questioned")

CARD_KEY = "validation"
HASH_DIGITS = 16
"""How many digits are kept of the SHA-256 of each of the population's files."""
RATIO_STEPS = 1000
"""A trial's log10 LR is kept as a whole number of these parts of 1."""
_AMPLE = (60.0, 6000.0, 30.0)
"""Beyond these seconds of speech, bandwidth and SNR, more makes next to no difference."""
_SPEECH_FACTOR = 2.0
_BANDWIDTH_FACTOR = 1.15
_SNR_DB = 6.0
TOLERANCE = (
    f"A recording is like another if its speech is within a factor of {_SPEECH_FACTOR:g}, its "
    f"bandwidth within {_BANDWIDTH_FACTOR - 1:.0%} and its SNR within {_SNR_DB:g} dB. Anything "
    f"over {_AMPLE[0]:g} s, {_AMPLE[1]:,g} Hz or {_AMPLE[2]:g} dB counts as that much."
)


class CardEstimate(Settings):
    """A value with its 95% interval from resampling speakers."""

    value: float
    low: float
    high: float


class ValidationCounts(Settings):
    speakers: int
    """The speakers in trials. The population's others only adapt the back ends."""
    repeated_speakers: int
    """The speakers with same-speaker trials."""
    sessions: int
    targets: int
    nontargets: int
    target_session_pairs: int
    nontarget_session_pairs: int


class Side(Settings):
    condition: str | None
    like: dict[str, str]
    """The recordings that this side was made like, each with the SHA-256 of its file."""


class Member(Settings):
    name: str
    sex: str
    files: str
    """The start of each file's SHA-256, with spaces between."""


class VoiceCheck(Settings):
    """How alike two different speakers of the population can be, in one matcher's raw score."""

    matcher: str
    highest: dict[Role, float]
    deviation: dict[Role, float]


class Validation(Settings):
    corpus: str
    command: str
    """Without `--out`; empty if the corpus or the parent was an object and not a file."""
    folder: str = ""
    """Where the command was run."""
    parent: str
    parent_fingerprint: str
    has_sessions: bool
    counts: ValidationCounts
    estimates: dict[Literal["cllr", "min_cllr", "eer"], CardEstimate]
    sides: dict[Role, Side]
    voice_check: VoiceCheck | None
    members: tuple[Member, ...]
    seen_by_parent: int = 0
    """How many speakers in trials have the labels of speakers that the parent was fitted on."""
    measure_names: tuple[str, ...] = ()
    """The columns of `measures`. The first release named none, and measured in another way."""
    data: str
    """The bulky arrays, as safetensors in base 64."""

    @classmethod
    def of(cls, card: dict[str, Any]) -> Self | None:
        found = card.get(CARD_KEY)
        return None if found is None else cls.checked(found, source="the system's card.json")

    @staticmethod
    def packed(arrays: Arrays) -> str:
        return base64.b64encode(to_safetensors(arrays)).decode()

    @cached_property
    def arrays(self) -> Arrays:
        return safetensors.numpy.load(base64.b64decode(self.data))

    @property
    def is_nested(self) -> bool:
        """The first release did not nest its folds, and kept only a histogram of the ratios."""
        return "trials/folds" in self.arrays

    @cached_property
    def trials(self) -> ScoreTable:
        """Every trial's log10 LR before bounding, and then that of each cue alone."""
        names = np.array([member.name for member in self.members], object)
        speakers, sides = [], []
        for role in ROLES:
            owners, rows = names[self.arrays[f"{role}/speakers"]], self.arrays[f"trials/{role}"]
            labels = [f"{owner} {role} {number}" for number, owner in enumerate(owners, 1)]
            speakers.append(owners[rows])
            sides.append(np.array(labels, object)[rows])
        ratios = under("trials/ratios", self.arrays)
        return ScoreTable.of(
            {name: ratios[name] / RATIO_STEPS for name in (LOG10_LR, *sorted(ratios))},
            speakers[0] == speakers[1],
            source=self.corpus,
            enrolments=sides[0],
            probes=sides[1],
            enrolment_speakers=speakers[0],
            probe_speakers=speakers[1],
        )

    @property
    def log10_lrs(self) -> tuple[Floats, Floats]:
        """The ratios of the same-speaker and the different-speaker trials, before bounding."""
        if self.is_nested:
            values, is_target = self.trials.columns[LOG10_LR], self.trials.is_target
            return values[is_target], values[~is_target]
        ratios = under("ratios", self.arrays)
        targets, nontargets = (
            np.repeat(ratios["values"], ratios[name]) for name in ("targets", "nontargets")
        )
        return targets, nontargets

    def conditions(self, role: Role) -> Floats:
        """A row for each model or probe: seconds of speech, bandwidth, SNR and sessions pooled."""
        return self.arrays[f"{role}/conditions"].astype(float)

    def measures(self, role: Role) -> Floats:
        """(members, phonetic measures), on that side; NaN where there is none."""
        return self.arrays[f"{role}/measures"].astype(float)

    def speakers_like(self, role: Role, condition: Condition) -> tuple[int, int]:
        """How many speakers were tried with a recording like this on that side, and of how many."""
        speakers: Ints = self.arrays[f"{role}/speakers"]
        seconds, bandwidth, snr = np.minimum(self.conditions(role)[:, :3], _AMPLE).T
        own = np.minimum(condition.to_array()[:3], _AMPLE)
        like = (
            (np.abs(np.log(seconds / own[0])) <= np.log(_SPEECH_FACTOR) + 1e-6)
            & (np.abs(np.log(bandwidth / own[1])) <= np.log(_BANDWIDTH_FACTOR))
            & (np.abs(snr - own[2]) <= _SNR_DB)
        )
        return len(np.unique(speakers[like])), len(np.unique(speakers))
