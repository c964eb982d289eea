"""`voxfuse stream`."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import asdict
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

import voxfuse
from voxfuse.cli.options import ACTOR, Far, SystemName, Threshold, existing_store
from voxfuse.errors import InputError, TooLittleSpeechError
from voxfuse.live.pcm import PcmDecoder, PcmEncoding

if TYPE_CHECKING:
    from voxfuse.live.streams import LiveStream, StreamEvent
    from voxfuse.types import Floats

_READ_BYTES = 1 << 15
_FILE_HEADERS = (b"RIFF", b"RF64", b"FORM", b"fLaC", b"OggS", b".snd", b"#!AM", b"ID3")


def stream(
    file: Annotated[
        str, typer.Argument(help="A recording, with any @ selectors; - for raw samples on stdin.")
    ],
    claim: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Verify this speaker, then watch for another voice."),
    ] = None,
    rate: Annotated[
        int | None,
        typer.Option(metavar="HZ", help="Of stdin.", show_default="16000, or 8000 for mulaw"),
    ] = None,
    encoding: Annotated[
        PcmEncoding | None, typer.Option(help="Of stdin, which is mono.", show_default="pcm16")
    ] = None,
    store: Annotated[
        str | None,
        typer.Option(
            metavar="PATH_OR_URL",
            help="Name the voices that are enrolled here.",
            show_default="with --claim, $VOXFUSE_STORE or else speakers.db in your data folder",
        ),
    ] = None,
    far: Far = None,
    threshold: Threshold = None,
    challenge: Annotated[
        str | None,
        typer.Option(metavar="ID", help="From `speakers challenge`: its digits must be said."),
    ] = None,
    system: SystemName = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Changes nothing: the events are always JSON.")
    ] = False,
) -> None:
    """Who speaks now? Print each event of live audio as a line of JSON.

    With --claim, it exits with 0 if the speaker was accepted and 1 if rejected.
    """
    options: dict[str, Any] = {"far": far, "threshold": threshold, "challenge": challenge}
    has_store = claim is not None or store is not None
    if not has_store and any(value is not None for value in options.values()):
        raise InputError("--far needs --store or --claim; --threshold and --challenge need --claim")
    if file != "-" and (rate is not None or encoding):
        raise InputError(f"{file}: --rate and --encoding are only for raw samples on stdin (-)")
    with ExitStack() as stack:
        opened = stack.enter_context(existing_store(store, system)) if has_store else None
        if file == "-":
            encoding = encoding or PcmEncoding.PCM16
            rate, chunks = encoding.usual_rate if rate is None else rate, _piped(encoding)
        else:
            rate, chunks = _decoded(file, opened.system if opened else system)
        if opened:
            live = opened.stream(rate, claim, actor=ACTOR, **options)
        else:
            live = voxfuse.stream(rate, system=system)
        kinds = set()
        for event in _events(live, chunks):
            print(json.dumps(asdict(event)), flush=True)
            kinds.add(event.kind)
    if not kinds:
        raise TooLittleSpeechError(f"{file}: too little speech: found none in {live.time:g} s")
    if "rejected" in kinds:
        result = cast(Any, live).result
        print(result.explanation if result else "No single voice was heard.", file=sys.stderr)
        raise typer.Exit(1)


def _events(live: "LiveStream", chunks: Iterable["Floats"]) -> Iterator["StreamEvent"]:
    for chunk in chunks:
        yield from live.add(chunk)
    yield from live.finish()


def _piped(encoding: PcmEncoding) -> Iterator["Floats"]:
    """Yield samples as soon as they arrive, until the end or a Ctrl+C."""
    decoder, pipe = PcmDecoder(encoding), cast(Any, sys.stdin.buffer)
    with suppress(KeyboardInterrupt):
        if (data := pipe.read(len(_FILE_HEADERS[0]))).startswith(_FILE_HEADERS):
            raise InputError(
                "-: holds an audio file, not raw samples; give /dev/stdin in its place"
            )
        while data:
            yield decoder.decode(data)
            data = pipe.read1(_READ_BYTES)


def _decoded(file: str, system: "voxfuse.System | str | None") -> tuple[int, Iterator["Floats"]]:
    from voxfuse.io.audio.reading import EVERYTHING
    from voxfuse.io.source import Source, load_excerpts
    from voxfuse.tasks.diarization import located

    parts = load_excerpts(located(Source.parse(file), system), EVERYTHING)
    first = next(parts)
    return first.rate, (part.samples for part in chain([first], parts))
