"""specfind evaluate."""

from typing import TYPE_CHECKING

from specfind.cli import common
from specfind.cli.common import Arguments, Parser

if TYPE_CHECKING:
    from specfind.pipeline.viewed_results import Results

EXAMPLES = (
    "specfind evaluate specfind-spPlate-1234-56789.fits --truth spZbest-1234-56789.fits",
    "specfind evaluate results/ --truth Superset_DR12Q.fits --json scores.json",
    "specfind evaluate results/ --truth Superset_DR12Q.fits --plots scores.pdf",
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


@common.on_results
def run(arguments: Arguments, results: "Results") -> None:
    """Score results against the truth: purity, completeness and redshift errors."""
    from specfind.io.truth import Truth, match_notes
    from specfind.pipeline.evaluate import evaluate

    report = common.reporter(arguments, "evaluate", "settings")
    figure = arguments.plots and common.checked_output(arguments, "evaluate", arguments.plots)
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
    report(scores, lines[1:])
