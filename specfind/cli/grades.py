"""specfind grades."""

from pathlib import Path
from typing import TYPE_CHECKING

from specfind.cli import common
from specfind.cli.common import Arguments, Parser

if TYPE_CHECKING:
    from specfind.pipeline.viewed_results import Results

EXAMPLES = (
    "specfind grades result.fits --grades ana.json bo.json --only lenses -o lenses.csv",
    "specfind grades result.fits --grades ana.json --only quasars -o truth.fits",
)


def add_arguments(parser: Parser) -> None:
    common.add_results(parser)
    common.add_output(parser, "FITS, .csv or .ecsv")
    common.add_radius(parser)
    common.add_only(parser)
    common.add_files(parser, "--grades", "exported from the page, by each person", required=True)
    common.add_files(parser, "--redshifts", "a pipeline's tables, for the lenses' Z_PIPELINE")
    parser.add_argument(
        "--keep-rejected", action="store_true", help="also list lenses with a mean score below 7"
    )


@common.on_results
def run(arguments: Arguments, results: Results) -> None:
    """Combine people's grades into the final catalogue of lenses, or a truth table of quasars."""
    from specfind.grading.verdicts import graded_catalogue, is_graded_catalogue
    from specfind.pipeline.lens_catalogue import write_catalogue
    from specfind.report.text import counted

    a = arguments
    inputs = [Path(it) for it in (*a.grades, *a.redshifts)]
    output = common.checked_output(a, "grades", inputs=inputs, recognises=is_graded_catalogue)
    made = graded_catalogue(results, a.grades, a.only, a.keep_rejected, a.redshifts)
    write_catalogue(output, made.table, results.product, made.view)
    for line in made.notes:
        common.note(line)
    graded = counted(made.graded, f"graded {made.view.decision.name} candidate")
    common.show([f"Wrote {a.output}: {made.accepted:,} accepted of {graded}"])
