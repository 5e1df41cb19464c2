"""specfind evaluate."""

from pathlib import Path
from typing import TYPE_CHECKING

from specfind.cli import common
from specfind.cli.common import Arguments, Parser

if TYPE_CHECKING:
    from specfind.pipeline.viewed_results import Results

EXAMPLES = (
    "specfind evaluate specfind-spPlate-1234-56789.fits --truth spZbest-1234-56789.fits",
    "specfind evaluate results/ --truth Superset_DR12Q.fits --json scores.json",
    "specfind evaluate results/ --truth Superset_DR12Q.fits --plots scores.pdf",
    "specfind evaluate results/ --truth Superset_DR12Q.fits --mistakes mistakes.csv",
)


def add_arguments(parser: Parser) -> None:
    common.add_results(parser)
    common.add_files(parser, "--truth", f"FITS, ECSV or CSV tables: {common.INPUT_HELP}", True)
    common.add_json(parser)
    parser.add_argument(
        "--plots",
        type=common.figure_path,
        metavar="FILE",
        help="also draw the scores, as .png or .pdf",
    )
    parser.add_argument(
        "--mistakes", type=Path, metavar="FILE",
        help="also list the misses and false finds, for the --list of `inspect` and `plot`",
    )  # fmt: skip


@common.on_results
def run(arguments: Arguments, results: Results) -> None:
    """Score results against the truth: purity, completeness and redshift errors."""
    from specfind.io.truth import Truth, match_notes
    from specfind.pipeline.evaluate import evaluate, mistakes
    from specfind.report.text import counted

    report = common.reporter(arguments, "evaluate", "settings")
    figure = arguments.plots and common.checked_output(arguments, "evaluate", arguments.plots)
    if arguments.mistakes:
        from specfind.pipeline.lists import is_list_of_mistakes
        from specfind.pipeline.object_catalogue import write_objects

        guard = {"inputs": [Path(it) for it in arguments.truth], "recognises": is_list_of_mistakes}
        listing = common.checked_output(arguments, "evaluate", arguments.mistakes, **guard)
    truth = Truth(arguments.truth)
    scores, lines = evaluate(results, truth), []
    for line in match_notes(scores["matching"]):
        common.note(line)
    for view in results.views():
        if own := scores.get(view.table.lower()):
            lines += ["", f"== {view.decision.plural.capitalize()} ==", *view.report(own)]
    if figure:
        from specfind.pipeline.pictures import evaluation
        from specfind.report.figure_style import write_figures

        write_figures(figure, [evaluation(results, truth, scores)])
        common.note(f"wrote {arguments.plots}")
    if arguments.mistakes:
        write_objects(listing, "MISTAKES", wrong := mistakes(results, truth), results.product, {})
        common.note(f"wrote {arguments.mistakes}: {counted(len(wrong), 'mistake')}")
    report(scores, lines[1:])
