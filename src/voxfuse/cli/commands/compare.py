"""`voxfuse compare`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

import voxfuse
from voxfuse.cli.options import Ceiling, Floor, Json, SystemName
from voxfuse.cli.output import check_files, print_json, table_text, warn
from voxfuse.io.text import PAGE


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
        typer.Option(metavar="F.html|F.pdf", help="Write a case report."),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, help="Threads that find the voices.", show_default="up to 4"),
    ] = None,
    as_json: Json = False,
) -> None:
    """Is this the same speaker? Give a likelihood ratio, and each cue's part in it.

    A recording with several voices is refused. Pick one with call.wav@voice2, call.wav@ch2,
    call.wav@12.5-40, call.wav@turns.TextGrid:TIER or call.wav@who.rttm:SPEAKER. With a system from
    `voxfuse add-faces`, call.wav@face=photo.png adds a face, and an image may stand in place of a
    recording.
    """
    from voxfuse.system.registry import PACKAGED, system_folder, system_name

    given, photos = [known, *(more or ())], known_face or []
    options: dict[str, Any] = {"known_face": photos, "questioned_face": questioned_face}
    options |= {"floor_hz": floor, "ceiling_hz": ceiling, "jobs": jobs}
    if case or report:
        from voxfuse import casework, reports
        from voxfuse.casework.commands import parse_exhibit
        from voxfuse.io.corpora.listed import files_of

        files = files_of([parse_exhibit(name) for name in (*given, questioned)])
        fitted = system_folder(system).glob("*")
        check_files([*files, *photos, questioned_face, case, *fitted], (report, PAGE))
        examination = casework.examine(given, questioned, system=system, case=case, **options)
        if report:
            reports.write_case_report(report, examination)
        result = examination.comparison
    else:
        result = voxfuse.System.load(system).compare([*given], questioned, **options)
    warn(*result.warnings)
    if as_json:
        print_json(result)
        return
    print(*result.conclusion(), *_details(result), sep="\n")
    if abs(result.log10_lr) < 1 and sys.stdout.isatty() and system_name(system) == PACKAGED:
        print("A stronger system may say more: voxfuse systems install campplus", file=sys.stderr)


def _details(result: "voxfuse.Comparison") -> Iterator[str]:
    cues = [
        [name, "-" if cue.score is None else f"{cue.score:+.2f}", f"{cue.contribution:+.2f}"]
        for name, cue in result.cues.items()
    ]
    offset = ["offset", "", f"{result.offset:+.2f}"]
    yield "\n" + table_text(["Cue (log10 LR)", "alone", "contribution"], [*cues, offset]) + "\n"
    yield from (f"{name}: {cue.explanation}" for name, cue in result.cues.items())
    rows = []
    for one in result.recordings:
        extent = f"{one.speech_seconds:.1f} s", f"{one.bandwidth_hz:.0f} Hz"
        faults = f"{one.snr_db:.0f} dB", f"{one.clipped_fraction:.1%}"
        rows.append([one.name, one.role, *extent, *faults])
    if rows:
        header = ["Recording", "role", "speech", "bandwidth", "SNR", "clipped"]
        yield "\n" + table_text(header, rows)
    if result.photos:
        yield "\n" + table_text(["Photo", "role"], ([one.name, one.role] for one in result.photos))
    yield f"\nSystem: {result.system} ({result.fingerprint})"
