"""`voxfuse analyze`."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from voxfuse.cli.options import Cache, Cluster, Jobs, Json, SystemName, workers
from voxfuse.cli.output import print_json, print_table, progress_bars, warn
from voxfuse.errors import InputError, VoxfuseError

if TYPE_CHECKING:
    from voxfuse.io.source import Source
    from voxfuse.tasks.analysis import VoiceAnalysis

_SCALES = {"jitter_absolute_s": (1e6, "us"), "shimmer_db": (1.0, "dB")}


def analyze(
    files: Annotated[list[str], typer.Argument(help="Recordings, with any @ selectors.")],
    words: Annotated[
        str | None,
        typer.Option(
            metavar="FILE[:TIER]",
            help="Word timings: TextGrid, CTM or Whisper JSON.",
            show_default="syllable-like units found in the audio",
        ),
    ] = None,
    transcript: Annotated[
        Path | None,
        typer.Option(metavar="F.txt", help="Align this English text (the `align` extra)."),
    ] = None,
    recognise: Annotated[
        bool, typer.Option("--recognise", help="Recognise English words (the `align` extra).")
    ] = False,
    csv: Annotated[Path | None, typer.Option(help="Write one row per word or syllable.")] = None,
    pitch: Annotated[Path | None, typer.Option(help="Write the pitch track as time,f0.")] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw waveform, spectrogram, pitch and words.")
    ] = None,
    floor: Annotated[
        float | None, typer.Option(help="Lowest F0 in Hz.", show_default="75; 55 for a lower voice")
    ] = None,
    ceiling: Annotated[
        float | None,
        typer.Option(help="Highest F0 in Hz.", show_default="600; 1200 for a higher voice"),
    ] = None,
    step: Annotated[
        float | None, typer.Option(help="Seconds between pitch frames.", show_default="1/300")
    ] = None,
    system: SystemName = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    cache: Cache = True,
    json: Json = False,
) -> None:
    """Measure pitch, prosody, jitter and shimmer, for each recording and for each word."""
    from voxfuse.io.source import Source, load_pieces
    from voxfuse.io.text import read_text
    from voxfuse.tasks.analysis import VoiceAnalysis, analyze_many
    from voxfuse.tasks.diarization import located

    if len(files) > 1 and words is not None:
        raise InputError("--words is for one recording; name each of several as AUDIO@words=FILE")
    if len(files) > 1 and plot is not None:
        raise InputError("--plot draws one recording; give one file")
    sources = [Source.parse(name) for name in files]
    if words is not None:
        sources = [sources[0].with_words(words)]
    _check_outputs(sources, transcript, [csv, pitch], plot)

    results: list[VoiceAnalysis | VoxfuseError] = []
    with progress_bars() as progress:
        for result in analyze_many(
            sources,
            transcript=read_text(transcript) if transcript else None,
            recognise=recognise,
            floor_hz=floor,
            ceiling_hz=ceiling,
            step_s=step,
            system=system,
            jobs=workers(jobs, cluster),
            cache=cache,
            progress=progress,
        ):
            if not (pitch or plot or isinstance(result, VoxfuseError)):
                # Keep only what will be written: a corpus's pitch tracks need not fit in memory.
                nothing = result.f0[:0].copy()
                result = VoiceAnalysis(
                    result.summary, result.units if csv else {}, nothing, nothing
                )
            results.append(result)
    if len(results) == 1 and isinstance(results[0], VoxfuseError):
        raise results[0]

    done = [result for result in results if not isinstance(result, VoxfuseError)]
    if done:
        _write_tables(done, csv, pitch, several=len(files) > 1)
    if plot is not None:
        from voxfuse.reports.analysis_plot import draw
        from voxfuse.reports.page import save_figure

        save_figure(draw(done[0], load_pieces(located(sources[0], system))), plot)
    _report(files, results, json=json)


def _check_outputs(
    sources: Sequence["Source"],
    transcript: Path | None,
    tables: Sequence[Path | None],
    plot: Path | None,
) -> None:
    from voxfuse.io.corpora.listed import files_of
    from voxfuse.io.text import TABLE, check_kind, check_outputs

    check_outputs([*tables, plot], inputs=[transcript, *files_of(sources)])
    for table in tables:
        check_kind(table, TABLE)
    if plot is not None:
        from voxfuse.reports.page import plot_format

        plot_format(plot)


def _write_tables(
    analyses: Sequence["VoiceAnalysis"], csv: Path | None, pitch: Path | None, *, several: bool
) -> None:
    from voxfuse.io.tables import write_table

    def unit_rows() -> Iterator[tuple[object, ...]]:
        for analysis in analyses:
            for row in zip(*analysis.units.values(), strict=True):
                yield analysis.file, *row

    def pitch_rows() -> Iterator[tuple[object, ...]]:
        for analysis in analyses:
            name = [analysis.file] if several else []
            for time, f0 in zip(map(float, analysis.times), map(float, analysis.f0), strict=True):
                yield *name, round(time, 6), round(f0, 3)

    if csv is not None:
        write_table(csv, ["file", *analyses[0].units], unit_rows())
    if pitch is not None:
        write_table(pitch, ["file", "time", "f0"] if several else ["time", "f0"], pitch_rows())


def _report(
    files: Sequence[str], results: Sequence["VoiceAnalysis | VoxfuseError"], *, json: bool
) -> None:
    """Print every result, then exit with the status of the first failure."""
    documents, failures = [], []
    for name, result in zip(files, results, strict=True):
        if isinstance(result, VoxfuseError):
            print(f"error: {result}", file=sys.stderr)
            documents.append({"file": name, "error": str(result)})
            failures.append(result)
            continue
        documents.append(result.summary)
        for warning in result.summary["warnings"]:
            warn(f"{name}: {warning}")
        if not json:
            print("\n" if len(documents) > 1 else "", name, sep="")
            _print_summary(result.summary)
    if json:
        print_json(documents)
    if failures:
        raise typer.Exit(failures[0].exit_status)


def _print_summary(summary: Mapping[str, Any]) -> None:
    from voxfuse.features.voice_quality import MEASURES

    def show(name: str, digits: int) -> str:
        return _number(summary[name], digits)

    print(
        f"{show('seconds', 1)} s with {show('speech_seconds', 1)} s of speech; "
        f"bandwidth {show('bandwidth_hz', 0)} Hz, SNR {show('snr_db', 0)} dB, "
        f"{summary['clipped_fraction']:.1%} clipped\n"
        f"Pitch range {summary['floor_hz']:g} to {summary['ceiling_hz']:g} Hz, "
        f"step {1000 * summary['step_s']:.3g} ms; {summary['voiced_fraction']:.0%} voiced\n"
        f"F0 median {show('median_f0_hz', 1)} Hz, mean {show('mean_f0_hz', 1)} Hz, "
        f"deviation {show('sd_f0_hz', 1)} Hz\n"
    )
    missing = summary["missing"]
    rows = []
    for name in MEASURES:
        scale, unit = _SCALES.get(name, (100.0, "%"))
        label = name.removesuffix("_s").replace("_db", "_absolute").replace("_", " ")
        rows.append([f"{label} ({unit})", _number(scale * summary[name], 3), missing.get(name, "")])
    print_table([f"Over {summary['periods']} periods", "value", ""], rows)
    print()
    print_table(
        [f"Over {summary['unit_count']} {summary['units']}", "mean", "deviation", "count", ""],
        (
            [
                name,
                _number(of["mean"], 3),
                _number(of["sd"], 3),
                str(of["count"]),
                missing.get(name, ""),
            ]
            for name, of in summary["prosody"].items()
        ),
    )


def _number(value: float, digits: int) -> str:
    return "-" if value != value else f"{value:.{digits}f}"
