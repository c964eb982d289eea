"""A system's card as Markdown."""

import html
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

_SMALL_GAIN = 0.005
_COPIES = (
    "Each recording was used as it is (`original`); through a simulated room, microphone and "
    "noise (`room`); and through a simulated handset, telephone band, noise and codec (`line`). "
    "Tested speakers were also given simulated styles, and a set-up that several of them share."
)


def card_text(card: dict[str, Any]) -> str:
    sections = (
        _data(card),
        _conditions(card),
        _errors(card),
        _corpora(card),
        _cues(card),
        _panel(card),
    )
    paragraphs = [f"# System card: {_plain(card['name'])}", *(p for s in sections for p in s)]
    return "\n\n".join(paragraphs) + "\n"


def _plain(text: str) -> str:
    return html.escape(text, quote=False)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _data(card: dict[str, Any]) -> Iterator[str]:
    corpus = card["corpus"]
    units = "recordings or copies" if "validation" in card else "recordings"
    yield "## Data and licences"
    lines = [
        f"Back ends and calibration: {corpus['files']:,} {units} of {corpus['speakers']} "
        f"speakers, with {corpus['speech_hours']:.1f} hours of speech. "
        f"Source and licence: {corpus['credit'] or 'not stated'}.",
        *(
            f"Adapted from `{parent['name']}`, which was fitted on {parent['speakers']} speakers. "
            f"Source and licence: {parent['credit'] or 'not stated'}."
            for parent in reversed(card.get("parents", []))
        ),
        *(
            f"Network of `{name}`: {credit or 'source and licence not stated'}."
            for name, credit in card["networks"].items()
        ),
        *card["notes"],
        *filter(None, [card.get("scope")]),
    ]
    yield "\n".join(f"- {_plain(line)}" for line in lines)


def _conditions(card: dict[str, Any]) -> Iterator[str]:
    seconds, bandwidth, snr = card["covered"].values()
    yield "## Conditions covered"
    made = _sides(card["validation"]["sides"]) if "validation" in card else _COPIES
    earlier = " and those of its parent" if "validation" in card else ""
    yield (
        f"{made} 98% of the copies hold {seconds[0]:g} to {seconds[1]:g} s of speech, at a "
        f"bandwidth of {bandwidth[0]:g} to {bandwidth[1]:g} Hz and an SNR of {snr[0]:g} to "
        f"{snr[1]:g} dB. "
        f"The ratio is weakened for audio beyond these bandwidths and SNRs{earlier}, or that is "
        "otherwise unlike them. No other language or real speaking style than the corpus's is "
        "covered."
    )
    yield f"The data supports log10 LR from {card['bounds'][0]:+.2f} to {card['bounds'][1]:+.2f}."


def _sides(sides: dict[str, Any]) -> str:
    sentences = [
        f"The {role} side is {describe_side(side['condition'], side['like'])}."
        for role, side in sides.items()
    ]
    return _plain(" ".join(sentences))


def describe_side(condition: str | None, like: Iterable[str]) -> str:
    which = "the population's recordings" + (f" of condition {condition!r}" if condition else "")
    names = " and ".join(like)
    return f"{which}, cut and degraded to be like {names}" if names else f"{which}, as they are"


def _errors(card: dict[str, Any]) -> Iterator[str]:
    yield "## Error rates"
    yield (
        f"From cross-validation over {card['corpus']['held_out_speakers']} speakers: each trial is "
        "scored by back ends and a calibration fitted without its speakers. `Speech` is that of "
        "the shorter side. The last column is the share of impostors that reach a ratio of 100."
    )
    yield _table(
        ["Channel", "Speech", "Targets / impostors", "EER", "Cllr", "minCllr", "LR ≥ 100"],
        (
            [
                row["channel"],
                row["speech"],
                f"{row['targets']:,} / {row['nontargets']:,}",
                f"{row['eer']:.1%}",
                f"{row['cllr']:.3f}",
                f"{row['min_cllr']:.3f}",
                f"{row['nontargets_at_100']:.2%}",
            ]
            for row in card["errors"]
        ),
    )


def _corpora(card: dict[str, Any]) -> Iterator[str]:
    if corpora := card.get("corpora"):
        yield (
            "Each corpus after the first was scored by back ends and a calibration fitted without "
            "any of it. A cue's column gives how far its impostors score above those of the first "
            "corpus, as a share of the gap between that corpus's targets and impostors."
        )
        yield _table(
            ["Corpus", "EER", "Cllr", "LR ≥ 100", *corpora[0]["shifts"]],
            (
                [
                    _plain(row["name"]),
                    f"{row['eer']:.1%}",
                    f"{row['cllr']:.3f}",
                    f"{row['nontargets_at_100']:.2%}",
                    *map("{:+.2f}".format, row["shifts"].values()),
                ]
                for row in corpora
            ),
        )


def _panel(card: dict[str, Any]) -> Iterator[str]:
    if panel := card.get("panel"):
        yield "## On the benchmark panel"
        yield "Nothing was fitted on these recordings. The manual's accuracy page describes them."
        yield _table(panel[0], panel[1:])
        if gain := card.get("panel_gain"):
            yield _table(gain[0], gain[1:])


def _cues(card: dict[str, Any]) -> Iterator[str]:
    cues = card["cues"]
    gains = {name: cue["cllr_gain"] for name, cue in cues.items() if cue["cllr_gain"]}
    yield "## What each cue adds" if gains else "## Each cue alone"
    if gains:
        yield (
            "The first two figures are for the cue alone. The others say how much Cllr rises when "
            "the cue is left out and the rest are calibrated again, with a 95% interval over "
            "speakers."
        )
    yield _table(
        ["Cue", "EER", "Cllr", *next(iter(cues.values()))["cllr_gain"]],
        (
            [name, f"{cue['alone']['eer']:.1%}", f"{cue['alone']['cllr']:.3f}"]
            + [
                f"{gain['value']:+.3f} ({gain['low']:+.3f} to {gain['high']:+.3f})"
                for gain in cue["cllr_gain"].values()
            ]
            for name, cue in cues.items()
        ),
    )
    lines = [f"`{name}` {_verdict(gain['all trials'])}." for name, gain in gains.items()]
    lines += [
        f"Cohort normalisation of `{name}` is {'' if cost['used'] else 'not '}"
        f"used: its Cllr is {cost['with']:.3f} with it and {cost['without']:.3f} without."
        for name, cost in card["cohorts"].items()
    ]
    if lines:
        yield "\n".join(f"- {line}" for line in lines)


def _verdict(gain: dict[str, float]) -> str:
    if gain["high"] < 0:
        return "does not help the other cues; it does a little harm"
    if gain["low"] <= 0:
        return "does not measurably help the other cues"
    return "helps the other cues" + (", but very little" if gain["value"] < _SMALL_GAIN else "")
