"""`voxfuse compare`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voxfuse.cli.options import Ceiling, Floor, Json, SystemName
from voxfuse.cli.output import print_json, print_table, warn

if TYPE_CHECKING:
    from voxfuse.system.comparison import Comparison

_CLAIMS = ("the same speaker", "different speakers")


def compare(
    known: Annotated[str, typer.Argument(help="A recording of the known speaker.")],
    questioned: Annotated[str, typer.Argument(help="The recording in question.")],
    more: Annotated[
        list[str] | None,
        typer.Option("--known", metavar="MORE", help="Another recording of the known speaker."),
    ] = None,
    known_face: Annotated[
        list[str] | None,
        typer.Option(metavar="IMAGE", help="A face crop of the known speaker; may be repeated."),
    ] = None,
    questioned_face: Annotated[
        str | None, typer.Option(metavar="IMAGE", help="A face crop of the speaker in question.")
    ] = None,
    system: SystemName = None,
    floor: Floor = None,
    ceiling: Ceiling = None,
    case: Annotated[
        Path | None,
        typer.Option(metavar="F.toml", help="A case file: propositions, population, scale and F0."),
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="F.html", help="Write a case report, to print from a browser."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Is this the same speaker? Give a likelihood ratio, and each cue's part in it.

    A recording with several voices is refused. Pick one with call.wav@voice2, call.wav@ch2,
    call.wav@12.5-40, call.wav@turns.TextGrid:TIER or call.wav@who.rttm:SPEAKER. With a system from
    `voxfuse add-faces`, call.wav@face=photo.png adds a face, and an image may stand in place of a
    recording.
    """
    from voxfuse.system.system import System

    given, faces = [known, *(more or ())], known_face or []
    if case or report:
        result = _examine(
            given, questioned, faces, questioned_face, system, case, report, floor, ceiling
        )
    else:
        result = System.load(system).compare(
            [*given],
            questioned,
            known_face=[*faces],
            questioned_face=questioned_face,
            floor_hz=floor,
            ceiling_hz=ceiling,
        )
    warn(*result.warnings)
    if as_json:
        print_json(asdict(result))
    else:
        _print(result)
        _suggest_stronger_system(result, system)


def _examine(
    known: list[str],
    questioned: str,
    known_face: list[str],
    questioned_face: str | None,
    system: str | None,
    case: Path | None,
    report: Path | None,
    floor: float | None,
    ceiling: float | None,
) -> "Comparison":
    from voxfuse.casework.commands import parse_exhibit
    from voxfuse.casework.examination import examine
    from voxfuse.io.corpora.listed import files_of
    from voxfuse.io.text import PAGE, check_kind, check_outputs
    from voxfuse.system.registry import system_folder, system_name

    system = system_name(system)
    files = files_of([parse_exhibit(name) for name in (*known, questioned)])
    fitted = system_folder(system).glob("*")
    check_outputs([report], inputs=[*files, *known_face, questioned_face, case, *fitted])
    check_kind(report, PAGE)
    examination = examine(
        known,
        questioned,
        system=system,
        case=case,
        known_face=known_face,
        questioned_face=questioned_face,
        floor_hz=floor,
        ceiling_hz=ceiling,
    )
    if report:
        from voxfuse.reports.case_report import write_case_report

        write_case_report(report, examination)
    return examination.comparison


def _suggest_stronger_system(result: "Comparison", system: str | None) -> None:
    from voxfuse.system.registry import PACKAGED, system_name

    is_weak = abs(result.log10_lr) < 1
    if is_weak and sys.stdout.isatty() and system_name(system) == PACKAGED:
        print("A stronger system may say more: voxfuse systems install campplus", file=sys.stderr)


def _print(result: "Comparison") -> None:
    print(*_conclusion(result), sep="\n", end="\n\n")
    cues = [
        [name, "-" if cue.score is None else f"{cue.score:+.2f}", f"{cue.contribution:+.2f}"]
        for name, cue in result.cues.items()
    ]
    offset = ["offset", "", f"{result.offset:+.2f}"]
    print_table(["Cue (log10 LR)", "alone", "contribution"], [*cues, offset])
    for name, cue in result.cues.items():
        if cue.reason:
            print(f"{name}: {cue.reason}")
    if result.recordings:
        print()
        _print_recordings(result)
    if result.photos:
        print()
        print_table(["Photo", "role"], ([one.name, one.role] for one in result.photos))
    print(f"\nSystem: {result.system} ({result.fingerprint})")


def _print_recordings(result: "Comparison") -> None:
    print_table(
        ["Recording", "role", "speech", "bandwidth", "SNR", "clipped"],
        (
            [
                one.name,
                one.role,
                f"{one.speech_seconds:.1f} s",
                f"{one.bandwidth_hz:.0f} Hz",
                f"{one.snr_db:.0f} dB",
                f"{one.clipped_fraction:.1%}",
            ]
            for one in result.recordings
        ),
    )


def _conclusion(result: "Comparison") -> list[str]:
    from voxfuse.reports.wording import as_likely

    claim, other = _CLAIMS if result.log10_lr >= 0 else _CLAIMS[::-1]
    words = result.strength + ("" if result.supports == "neither" else f" support for {claim}")
    lines = [
        f"{words[0].upper()}{words[1:]}: log10 LR {result.log10_lr:+.2f}",
        f"The evidence is {as_likely(result.log10_lr)} with {claim} as with {other}.",
    ]
    if result.log10_lr in result.bounds:
        lines.append("That is the most that the calibration data can support.")
    return lines
