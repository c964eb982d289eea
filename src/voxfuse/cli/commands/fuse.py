"""`voxfuse fuse`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from voxfuse.cli.options import Bootstrap, Failed, Json, Report
from voxfuse.cli.output import check_files, print_result, progress_bars, sections_text, warn
from voxfuse.errors import InputError
from voxfuse.io.text import PAGE, TABLE

if TYPE_CHECKING:
    from voxfuse.fusion.score_fusion import Training
    from voxfuse.io.scores import ScoreTable


class Command(TyperCommand):
    """Lets `--train` and `--apply` each be followed by several files."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelled: list[str] = []
        option = ""
        for word in args:
            if word.startswith("-"):
                option = word.partition("=")[0]
            elif option in ("--train", "--apply") and spelled[-1] != option:
                spelled.append(option)
            spelled.append(word)
        return super().parse_args(ctx, spelled)


def fuse(
    train: Annotated[
        list[Path] | None,
        typer.Option(metavar="DEV...", help="Development score files, and their key if needed."),
    ] = None,
    apply: Annotated[
        list[Path] | None,
        typer.Option(metavar="TEST...", help="The same systems' files to fuse, in the same order."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="F.csv", help="The fused trials.")] = None,
    method: Annotated[
        str | None,
        typer.Option(
            help="sum, product, min, max, median, matcher-weighting, user-weighting, lda, "
            "logistic, spoof-aware, svm, he-svm, and, or, majority or cascade; a normaliser may "
            "go first, as in tanh+sum. `all` ranks them by cross-validation and takes the best.",
            show_default="logistic, or spoof-aware with spoof trials",
        ),
    ] = None,
    tree: Annotated[Path | None, typer.Option(metavar="F.toml", help="A fusion tree.")] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(help="A column to fuse; repeatable.", show_default="every score column"),
    ] = None,
    missing: Annotated[
        Literal["neutral", "skip", "lowest", "abstain"] | None,
        typer.Option(help="The rule for missing scores.", show_default="neutral"),
    ] = None,
    failed: Failed = None,
    save: Annotated[
        Path | None, typer.Option(metavar="F.safetensors", help="Keep the fitted fusion.")
    ] = None,
    load: Annotated[
        Path | None, typer.Option(metavar="F.safetensors", help="Apply a saved fusion.")
    ] = None,
    bootstrap: Bootstrap = 1000,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Fit a fusion of any systems' scores on development trials, and apply it to others."""
    from voxfuse.fusion import score_fusion
    from voxfuse.io.score_files import read_score_set, write_scores

    faults = {
        "give either --train or --load": bool(train) == bool(load),
        "--load needs --apply": load and not apply,
        "--apply and --out go together": bool(apply) != bool(out),
        "a --tree sets its own method, columns and rules": tree and (method or column or missing),
        "a loaded fusion is already fitted": load and (method or tree or column or missing),
    }
    if fault := next(filter(faults.get, faults), None):
        raise InputError(fault)
    inputs = [*(train or ()), *(apply or ()), tree, load]
    check_files(inputs, (out, TABLE), (save, [".safetensors"]), (report, PAGE))

    def read_test(systems: Sequence[str]) -> "ScoreTable | None":
        return read_score_set(apply, systems=systems, failed=failed).table if apply else None

    known, shown, warnings = None, None, []
    if load:
        training = score_fusion.Training(score_fusion.ScoreFusion.load(load), load.name)
        test = read_test(training.fusion.systems)
    else:
        development = read_score_set(train or [], failed=failed)
        test = read_test(list(development.systems))
        with progress_bars() as progress:
            if tree:
                training = score_fusion.train_tree(
                    development, score_fusion.read_tree(tree), name=tree.name
                )
            else:
                rule = missing or "neutral"
                training = score_fusion.train_method(
                    development, method, columns=column or (), missing=rule, progress=progress
                )
        known = development.table
        warnings += score_fusion.development_cautions(training.fusion, known)
    fusion = training.fusion
    if test is not None and out:
        fused = fusion.apply(test)
        write_scores(out, fused)
        warnings += score_fusion.application_cautions(fusion, test, known)
        shown = score_fusion.beside_inputs(fusion, fused, test)
    if save:
        fusion.save(save)
    origin = str(load) if known is None else known.source
    _show(training, shown, origin, warnings, bootstrap, report, as_json)


def _show(
    training: "Training",
    test: "ScoreTable | None",
    origin: str,
    warnings: list[str],
    bootstrap: int,
    report: Path | None,
    as_json: bool,
) -> None:
    """Print the fusion, and its errors on the test trials if those have labels."""
    from voxfuse.evaluation.summary import Measuring, can_measure, main_column, summarise
    from voxfuse.reports.sections import ranking_section, summary_sections, tree_section

    tree, ranking, summary = training.fusion.tree, training.ranking, None
    measuring, title = Measuring(replicates=bootstrap), f"Fusion by {training.method}"
    sections = [tree_section(tree), *([ranking_section(ranking)] if ranking else [])]
    if test is not None and can_measure(test, column := next(iter(test.columns))):
        summary = summarise(test, column, measuring)
    table = training.held_out if summary is None else test
    if report and table is None:
        warnings.append(f"{report}: not written, because there are no labelled trials to show")
    elif report and table is not None:
        from voxfuse.reports.score_report import write_score_report

        write_score_report(
            report,
            table,
            title=title if summary else f"{title}: held-out development trials",
            facts={"Fitted on": origin},
            summary=summary or summarise(table, main_column(table), measuring),
            sections=sections,
            warnings=warnings,
        )
    warn(*warnings, *(summary.warnings if summary else ()))
    document = {
        "method": training.method,
        "columns": tree.node.columns,
        "distances": tree.inputs_with_sign(-1),
        "tree": tree.node.model_dump(mode="json"),
        "ranking": ranking,
        "test": summary,
        "warnings": warnings,
    }
    text = sections_text([*sections, *(summary_sections(summary) if summary else [])])
    print_result(document, text, as_json=as_json)
