"""Word timings and a check of spoken digits, in English, by pocketsphinx (the `align` extra).

Every recording gets a new decoder, so that its words do not depend on the recordings before it.
"""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from itertools import pairwise
from typing import Any

import numpy as np

from voxfuse.errors import InputError, needs_extra
from voxfuse.features.sample import Sample
from voxfuse.features.speech.detection import SpeechDetection
from voxfuse.io.annotations.timings import is_speech, words_within
from voxfuse.io.recording import ANALYSIS_RATE, Audio
from voxfuse.io.text import read_text
from voxfuse.io.timeline import Span, Word, overlap
from voxfuse.types import Floats, Seconds

MAX_ALIGNED_S: Seconds = 1200.0
_FRAME_S: Seconds = 0.01
_LEAST_COVERED = 0.5
_LEAST_LOG_SCORE = -0.0035
"""Per frame of a word, in the decoder's scale. Clean speech gives about -0.0013, noisy
telephone speech down to -0.003, and another sentence's words about -0.0045."""
_UTTERANCE_S: Seconds = 20.0
_MARGIN_S: Seconds = 0.1
_SEARCH = {"maxhmmpf": 3000, "maxwpf": 10, "pl_window": 10}
"""Halves the time that recognition takes."""
_SOUNDS = (
    "a:AE,b:B,c:K,d:D,e:EH,f:F,g:G,h:HH,i:IH,j:JH,k:K,l:L,m:M,n:N,o:AA,p:P,q:K,r:R,s:S,t:T,u:AH,"
    "v:V,w:W,x:K S,y:IY,z:Z,ch:CH,sh:SH,th:TH,ph:F,ng:NG,ck:K,qu:K W,ee:IY,ea:IY,oo:UW,ou:AW,"
    "ai:EY,ay:EY,oi:OY,au:AO,er:ER,ed:D,ce:S,0:Z IH R OW,1:W AH N,2:T UW,3:TH R IY,4:F AO R,"
    "5:F AY V,6:S IH K S,7:S EH V AH N,8:EY T,9:N AY N"
)
_LETTERS = dict(sound.split(":") for sound in _SOUNDS.split(","))
_ANY_SOUND = "+SPN+"
_SHORTEST_PIECE = 4
"""In letters. Shorter entries of the dictionary are often abbreviations, which are spelt out."""
_LONGEST_PIECE = 20
_NOTE = re.compile(r"<[^<>]*>|\[[^\[\]]*\]|\{[^{}]*\}")
_DIGITS = {
    "0": ("Z IH R OW", "Z IY R OW", "OW"),
    **{digit: (_LETTERS[digit],) for digit in "123456789"},
}
_OTHER_DIGIT = 1e-16
"""The grammar's weight for a digit that was not asked for. The decoder's acoustic scores are not
scaled down, so a digit that is clearly another still wins."""
_DIGITS_PER_SLIP = 8
_DECOY_SHARE = 0.5
"""At most this share of other digits may fit the same speech."""
_SPEECH_PER_DIGIT_S: Seconds = 1.0
_DITHER = 0.02
"""Noise, relative to the speech, that fills the bands which a telephone or a codec left empty."""
_WORD = re.compile(r"[^\W_]+(?:(?:'|(?<=\d)[.,](?=\d))[^\W_]+)*")


class TranscriptError(InputError):
    """A transcript cannot be aligned with its recording."""


def has_aligner() -> bool:
    return find_spec("pocketsphinx") is not None


def require_aligner() -> None:
    if not has_aligner():
        raise InputError(f"finding words in audio {needs_extra('align')}")


def align(sample: Sample, transcript: str) -> tuple[Word, ...]:
    """Time each word of a transcript of the selected parts. A word across a join is left out."""
    require_aligner()
    recording, texts = sample.recording, spoken_words(transcript)
    if not texts:
        raise TranscriptError(f"{recording.name}: the transcript holds no words")
    if recording.seconds > MAX_ALIGNED_S:
        raise TranscriptError(
            f"{recording.name}: a transcript is aligned with at most {MAX_ALIGNED_S / 60:g} "
            "minutes of audio; select a part, as in call.wav@0-600, and give that part's words"
        )
    samples = np.concatenate([part.samples for part in recording.parts])
    found = _decode(_aligning_decoder(texts), samples)
    words = words_within(
        list(_in_file_time([word for word, _ in found], recording.parts)),
        [part.span for part in recording.parts],
    )
    speech = sample.derive(SpeechDetection())
    covered = sum(span.seconds for span in overlap(words, speech.spans))
    frames = sum(word.seconds for word, _ in found) / _FRAME_S
    if (
        len(found) != len(texts)
        or covered < _LEAST_COVERED * speech.seconds
        or sum(score for _, score in found) < _LEAST_LOG_SCORE * frames
    ):
        raise TranscriptError(
            f"{recording.name}: the transcript does not fit the audio. It must hold all that is "
            "said in the selected part and no more, and the speech must be clear English"
        )
    return words


def recognise(sample: Sample) -> tuple[Word, ...]:
    """Time the words that the recogniser hears. Many are the wrong word."""
    require_aligner()
    from pocketsphinx import Decoder

    decoder = Decoder(loglevel="FATAL", **_SEARCH)
    words: list[Word] = []
    speech = sample.derive(SpeechDetection()).spans
    for part in sample.recording.parts:
        for span in _utterances(overlap(speech, [part.span])):
            start, end = (max(round((t - part.start) * part.rate), 0) for t in span)
            piece = Audio(part.samples[start:end], part.rate, part.start + start / part.rate)
            words += _in_file_time([word for word, _ in _decode(decoder, piece.samples)], [piece])
    return tuple(words)


def says_digits(samples: Sequence[Sample], digits: str) -> bool:
    """Whether the pieces of a recording hold these English digits, in order, and little else.

    One digit in eight may be misheard. Zero may be said as "oh".
    """
    require_aligner()
    found = [(sample.recording.parts, sample.derive(SpeechDetection())) for sample in samples]
    # Among enough speech, any digits could be picked out.
    if not 0 < sum(speech.seconds for _, speech in found) <= _SPEECH_PER_DIGIT_S * len(digits):
        return False
    spoken = np.concatenate(
        [
            part.samples[speech.widened(2 * _MARGIN_S).covers(part.start + times / part.rate)]
            for parts, speech in found
            for part in parts
            for times in [np.arange(len(part.samples))]
        ]
    )
    spoken = spoken + np.random.default_rng(0).normal(0, _DITHER * spoken.std(), len(spoken))
    right, fits = _digits_heard(spoken, digits)
    if not fits or right < len(digits) - len(digits) // _DIGITS_PER_SLIP:
        return False
    # Speech that is too unclear fits whatever is asked for, and so fits a decoy as well.
    decoy = "".join(str((int(digit) + 3) % 10) for digit in digits)
    return _digits_heard(spoken, decoy)[0] <= _DECOY_SHARE * len(digits)


def _digits_heard(samples: Floats, digits: str) -> tuple[int, bool]:
    """Decode as many digits as were asked for, favouring those.

    Return how many are in place, and whether the audio sounds like digits at all.
    """
    from pocketsphinx import Decoder

    beams = {"beam": 1e-80, "pbeam": 1e-80, "wbeam": 1e-60}
    decoder = Decoder(lm=None, dict=None, bestpath=False, loglevel="FATAL", **beams)
    for digit, variants in _DIGITS.items():
        for number, phones in enumerate(variants, 1):
            decoder.add_word(digit if number == 1 else f"{digit}({number})", phones, False)
    steps = [
        (place, place + 1, 1.0 if digit == asked else _OTHER_DIGIT, digit)
        for place, asked in enumerate(digits)
        for digit in _DIGITS
    ]
    decoder.add_fsg("digits", decoder.create_fsg("digits", 0, len(digits), steps))
    decoder.activate_search("digits")
    found = _decode(decoder, samples)
    right = sum(word.text == asked for (word, _), asked in zip(found, digits, strict=False))
    frames = sum(word.seconds for word, _ in found) / _FRAME_S
    return right, sum(score for _, score in found) >= _LEAST_LOG_SCORE * frames


def _aligning_decoder(texts: Sequence[str]) -> Any:
    from pocketsphinx import Decoder

    decoder = Decoder(lm=None, dict=None, bestpath=False, loglevel="FATAL")
    known = _dictionary()
    for text in dict.fromkeys(texts):
        guess = {text: guess_phones(text, lambda piece: known.get(piece, {}).get(piece))}
        for variant, phones in known.get(text, guess).items():
            decoder.add_word(variant, phones, False)
    decoder.set_align_text(" ".join(texts))
    return decoder


@cache
def _dictionary() -> dict[str, dict[str, str]]:
    """The phones of each word's variants, `the` and `the(2)`."""
    from pocketsphinx import Config

    words: dict[str, dict[str, str]] = defaultdict(dict)
    for line in read_text(Config()["dict"]).splitlines():
        variant, _, phones = line.partition(" ")
        words[variant.partition("(")[0]][variant] = phones
    return dict(words)


def _decode(decoder: Any, samples: Floats) -> list[tuple[Word, float]]:
    """Each word, timed from the first sample, with its acoustic log score."""
    if not samples.any():
        return []
    decoder.start_utt()
    scaled = np.round(samples * (30_000 / float(np.abs(samples).max()))).astype(np.int16)
    decoder.process_raw(scaled.tobytes(), full_utt=True)
    decoder.end_utt()
    return [
        (
            Word(segment.start_frame * _FRAME_S, (segment.end_frame + 1) * _FRAME_S, text),
            math.log(max(segment.ascore, 1e-300)),
        )
        for segment in decoder.seg() or ()
        if (text := segment.word.partition("(")[0]) and text[0] not in "<["
    ]


def _in_file_time(words: Sequence[Word], parts: Sequence[Audio]) -> Iterator[Word]:
    """Move words that were timed in the parts laid end to end."""
    ends = np.cumsum([len(part.samples) for part in parts]) / ANALYSIS_RATE
    for word in words:
        index = int(np.searchsorted(ends[:-1], (word.start + word.end) / 2))
        shift = parts[index].span.end - float(ends[index])
        yield Word(round(word.start + shift, 6), round(word.end + shift, 6), word.text)


def _utterances(speech: Sequence[Span]) -> Iterator[tuple[Seconds, Seconds]]:
    """Stretches for one pass each, which end in pauses unless there is none for long."""
    joined: list[Span] = []
    for span in speech:
        if joined and span.end - joined[-1].start <= _UTTERANCE_S:
            span = Span(joined.pop().start, span.end)
        joined.append(span)
    reached = -math.inf
    for span in joined:
        start, reached = max(span.start - _MARGIN_S, reached), span.end + _MARGIN_S
        pieces = math.ceil(span.seconds / (2 * _UTTERANCE_S))
        yield from pairwise(np.linspace(start, reached, pieces + 1).tolist())


def spoken_words(text: str) -> list[str]:
    """Split text into lower-case words, also at hyphens, without notes such as `[laughter]`."""
    text = unicodedata.normalize("NFKC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return [word.lower() for word in _WORD.findall(_NOTE.sub(" ", text)) if is_speech(word)]


def guess_phones(word: str, look_up: Callable[[str], str | None]) -> str:
    """Join the pronunciations of the longest known words in it, and of the letters between."""
    rest, phones = re.sub(r"[^a-z0-9]", "", unicodedata.normalize("NFKD", word)), []
    while rest:
        for size in range(min(len(rest), _LONGEST_PIECE), 0, -1):
            piece = rest[:size]
            if sound := look_up(piece) if size >= _SHORTEST_PIECE else _LETTERS.get(piece):
                phones.append(sound)
                rest = rest[size:].lstrip(piece[-1] if piece.isalpha() else "")
                break
    return " ".join(phones) or _ANY_SOUND
