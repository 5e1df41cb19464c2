"""specfind lenses."""

from pathlib import Path
from typing import TYPE_CHECKING

from specfind.cli import common
from specfind.cli.common import Arguments, Parser

if TYPE_CHECKING:
    from specfind.pipeline.viewed_results import Results

EXAMPLES = (
    "specfind lenses results/ -o lenses.fits",
    "specfind lenses results/ --redshifts spZbest-*.fits --known slacs.csv -o lenses.csv",
)


def add_arguments(parser: Parser) -> None:
    common.add_results(parser)
    common.add_output(parser, "FITS, .csv or .ecsv")
    common.add_radius(parser)
    common.add_files(parser, "--redshifts", "a pipeline's tables, for Z_PIPELINE and THETA_E")
    common.add_files(parser, "--known", "tables of known lenses, with RA, DEC and perhaps NAME")
    parser.add_argument(
        "--keep-recurring",
        action="store_true",
        help="flag the candidates whose lines recur across the results, and do not leave them out",
    )


@common.on_results
def run(arguments: Arguments, results: Results) -> None:
    """Write the lens candidates of results as a ranked catalogue."""
    from specfind.pipeline.lens_catalogue import is_lens_catalogue, write_catalogue
    from specfind.report.text import counted

    inputs = [Path(it) for it in (*arguments.redshifts, *arguments.known)]
    output = common.checked_output(arguments, "lenses", inputs=inputs, recognises=is_lens_catalogue)
    table = results.lenses(
        arguments.redshifts, arguments.known, arguments.keep_recurring, common.note
    )
    write_catalogue(output, table, results.product, results.views("lenses")[0])
    known = f", {(table['KNOWN'] != '').sum():,} of them known" if arguments.known else ""
    common.show([f"Wrote {arguments.output}: {counted(len(table), 'lens candidate')}{known}"])
