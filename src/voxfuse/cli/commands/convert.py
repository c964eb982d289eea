"""`voxfuse convert`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voxfuse.cli.options import Force, Json
from voxfuse.cli.output import print_result, progress_bars, warn
from voxfuse.errors import InputError, TooLittleSpeechError
from voxfuse.io.text import check_outputs

if TYPE_CHECKING:
    from voxfuse.conversion.synthesis import Change
    from voxfuse.types import Floats

_LEAST_S = 0.1

convert = typer.Typer(
    no_args_is_help=True,
    help="Disguise recordings that you have the right to use, to audit your own system. "
    "The output is tagged as synthetic.",
)

Speech = Annotated[str, typer.Argument(metavar="FILE", help="A recording, with any @ selectors.")]
AudioOut = Annotated[
    Path, typer.Option(metavar="F.wav", help="The audio to write: .wav, .flac, .ogg or .opus.")
]
Tempo = Annotated[float, typer.Option(metavar="RATIO", help="0.25 to 4; 2 is twice as fast.")]


@convert.command()
def train(
    source: Annotated[Path, typer.Argument(help="A folder of sentences in the voice to convert.")],
    target: Annotated[
        Path, typer.Argument(help="The same sentences, under the same names, in the other voice.")
    ],
    out: Annotated[Path, typer.Option(metavar="F.safetensors", help="The mapping to write.")],
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Learn a mapping from one voice to another."""
    from voxfuse.conversion.mapping import save_mapping, train_mapping
    from voxfuse.conversion.sentences import recordings_in

    inputs = [file.path for folder in (source, target) for file in recordings_in(folder)]
    _check_out(out, inputs, force=force)
    with progress_bars() as progress:
        done = train_mapping(source, target, progress=progress)
    save_mapping(done.mapping, out)
    warn(*done.warnings)
    counts = {"sentences": done.sentences, "frames": done.frames}
    line = f"Wrote {out}, from {done.sentences} pairs of sentences"
    print_result({"out": out, **counts, "warnings": done.warnings}, line, as_json=as_json)


@convert.command()
def apply(
    mapping: Annotated[Path, typer.Argument(help="A file made by `voxfuse convert train`.")],
    file: Speech,
    out: AudioOut,
    tempo: Tempo = 1.0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Convert a recording of a mapping's source voice into its target voice."""
    from voxfuse.conversion.mapping import load_mapping
    from voxfuse.conversion.modification import Shift

    mapped, retime = load_mapping(mapping), Shift(tempo=tempo)
    _check_out(out, [mapping], force=force)
    method = f"converted to another voice, tempo x{tempo:g}"
    _remake(file, out, lambda speech: retime(mapped(speech)), method, force=force, as_json=as_json)


@convert.command()
def shift(
    file: Speech,
    out: AudioOut,
    pitch: Annotated[
        float, typer.Option(metavar="RATIO", help="0.25 to 4; 2 is an octave higher.")
    ] = 1.0,
    tempo: Tempo = 1.0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Change only the pitch and the tempo. With neither, resynthesise."""
    from voxfuse.conversion.modification import Shift

    method = f"resynthesised with pitch x{pitch:g}, tempo x{tempo:g}"
    _remake(file, out, Shift(pitch, tempo), method, force=force, as_json=as_json)


def _remake(
    file: str, out: Path, change: "Change", method: str, *, force: bool, as_json: bool
) -> None:
    from voxfuse.conversion.synthesis import remade
    from voxfuse.io.audio.synthetic import write_synthetic
    from voxfuse.io.audio.writing import check_format
    from voxfuse.io.source import Source
    from voxfuse.tasks.diarization import located

    source = Source.parse(file)
    check_format(out)
    _check_out(out, [source.path], force=force)
    blocks = remade(located(source), change)
    seconds = write_synthetic(out, _not_too_short(blocks, file), method=method)
    line = f"Wrote {out}: {seconds:.1f} s, tagged as synthetic"
    print_result({"out": out, "seconds": seconds, "synthetic": method}, line, as_json=as_json)


def _not_too_short(blocks: "Iterable[Floats]", name: str) -> "Iterator[Floats]":
    from voxfuse.io.recording import ANALYSIS_RATE

    seconds = 0.0
    for block in blocks:
        seconds += len(block) / ANALYSIS_RATE
        yield block
    if seconds < _LEAST_S:
        raise TooLittleSpeechError(f"{name}: gives {seconds:.2f} s of audio; need {_LEAST_S:g} s")


def _check_out(out: Path, inputs: list[Path], *, force: bool) -> None:
    """An existing file may be somebody's only copy of a recording."""
    check_outputs([out], inputs=inputs)
    if out.exists() and not force:
        raise InputError(f"{out}: exists already; name a new file, or replace it with --force")
