"""`voxfuse study`."""

from pathlib import Path
from typing import Annotated

import typer

from voxfuse import studies
from voxfuse.cli.options import Cluster, Jobs, Json, Seed, SystemName, batch_options
from voxfuse.cli.output import print_result, sections_text, warn

study = typer.Typer(
    help="Run a paper's experiment on your corpus, with its published figures beside yours.",
    no_args_is_help=True,
)

Out = Annotated[
    Path,
    typer.Option(metavar="DIR", help="The folder for the results. A stopped run resumes from it."),
]


@study.command()
def prosody(
    corpus: Annotated[
        Path, typer.Argument(help="A manifest, a folder of speaker folders, or a Kaldi folder.")
    ],
    out: Out,
    words: Annotated[
        bool,
        typer.Option(help="Also measure words: from timing files, else aligned or recognised."),
    ] = True,
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Prosody, jitter and shimmer beside the spectrum: chapter 3 of Farrús's thesis."""
    with batch_options(jobs, cluster) as batch:
        found = studies.study_prosody(corpus, words=words, seed=seed, out=out, **batch)
    present(found, out, as_json=as_json)


@study.command()
def short_term(
    corpus: Annotated[Path, typer.Argument(help="A manifest, speaker folders or a Kaldi folder.")],
    out: Out,
    max_gaussians: Annotated[
        int, typer.Option(help="The largest mixture: a power of two from 2 to 1024.")
    ] = 1024,
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Luengo et al.: does frame-by-frame pitch and energy add to a GMM-UBM on cepstra?"""
    with batch_options(jobs, cluster) as batch:
        found = studies.study_short_term(
            corpus, max_gaussians=max_gaussians, seed=seed, out=out, **batch
        )
    present(found, out, as_json=as_json)


@study.command()
def multimodal(
    corpus: Annotated[
        Path, typer.Argument(help="Speech: a manifest, speaker folders or a Kaldi folder.")
    ],
    faces: Annotated[
        Path, typer.Argument(help="Aligned face crops: a manifest or person folders.")
    ],
    out: Out,
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Prosody, spectrum and face, fused in steps: chapter 4 of Farrús's thesis."""
    with batch_options(jobs, cluster) as batch:
        found = studies.study_multimodal(corpus, faces, seed=seed, out=out, **batch)
    present(found, out, as_json=as_json)


@study.command()
def conversion(
    corpus: Annotated[
        Path,
        typer.Argument(help="A corpus of parallel sentences, or a folder with `train` and `eval`."),
    ],
    out: Out,
    system: SystemName = None,
    conversions: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR", help="Conversions made elsewhere, named SOURCE_to_TARGET_*. Repeatable."
        ),
    ] = None,
    sentences: Annotated[
        list[int] | None,
        typer.Option(
            help="Sentences to train a mapping on. Repeatable.", show_default="10, 30, 80"
        ),
    ] = None,
    enrolment: Annotated[int, typer.Option(min=1, help="Sentences to enrol a voice from.")] = 10,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="LOG10_LR", help="Accept from here.", show_default="as `verify`"),
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Measure how often converted voices pass for their targets, cue by cue."""
    from voxfuse.studies.conversion.study import SIZES

    with batch_options(jobs, cluster) as batch:
        found = studies.study_conversion(
            corpus,
            system=system,
            conversions=conversions or (),
            sizes=sentences or SIZES,
            enrolment=enrolment,
            threshold=threshold,
            seed=seed,
            out=out,
            **batch,
        )
    present(found, out, as_json=as_json)


@study.command()
def imitation(
    corpus: Annotated[
        Path,
        typer.Argument(
            help="A manifest with `path,speaker,imitates,sentence`; with --simulate, any corpus "
            "whose speakers read the same sentences."
        ),
    ],
    out: Out,
    simulate: Annotated[
        bool,
        typer.Option("--simulate", help="Simulate the imitations by moving pitch and tempo."),
    ] = False,
    pair: Annotated[
        list[str] | None,
        typer.Option(metavar="IMITATOR:TARGET", help="Study only this pair. Repeatable."),
    ] = None,
    join: Annotated[
        int, typer.Option(min=1, help="Sentences to a passage; the thesis's lasted 10 to 20 s.")
    ] = 1,
    floor: Annotated[
        float | None,
        typer.Option(
            help="Fix the pitch range, with this lowest F0 in Hz (or else 75).",
            show_default="fitted to each recording",
        ),
    ] = None,
    ceiling: Annotated[
        float | None,
        typer.Option(
            help="Fix the pitch range, with this highest F0 in Hz (or else 600).",
            show_default="fitted to each recording",
        ),
    ] = None,
    system: SystemName = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Measure which prosodic features and cues an imitator can fool."""
    with batch_options(jobs, cluster) as batch:
        found = studies.study_imitation(
            corpus,
            simulate=simulate,
            pairs=pair or (),
            join=join,
            floor_hz=floor,
            ceiling_hz=ceiling,
            system=system,
            seed=seed,
            out=out,
            **batch,
        )
    present(found, out, as_json=as_json)


@study.command()
def dialect(
    corpus: Annotated[Path, typer.Argument(help="A manifest with `path,speaker,style`.")],
    out: Out,
    natural: Annotated[
        str, typer.Option(metavar="STYLE", help="The style that is no disguise.")
    ] = "natural",
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Identify speakers who put on an accent, with and without models of their disguises."""
    with batch_options(jobs, cluster) as batch:
        found = studies.study_dialect(corpus, natural=natural, seed=seed, out=out, **batch)
    present(found, out, as_json=as_json)


def present(findings: "studies.Findings", out: Path, *, as_json: bool) -> None:
    """Write the findings into `out`, and print them."""
    from voxfuse.studies.output import REPORT, write_findings

    write_findings(findings, out)
    warn(*findings.warnings)
    text = sections_text(table.section() for table in findings.tables)
    document = {"out": out, **findings.document()}
    print_result(document, text, "", f"Wrote {out / REPORT}", as_json=as_json)
