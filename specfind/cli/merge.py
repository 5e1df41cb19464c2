"""specfind merge."""

from typing import TYPE_CHECKING

from specfind.cli import common
from specfind.cli.common import Arguments, Parser

if TYPE_CHECKING:
    from specfind.pipeline.viewed_results import Results

EXAMPLES = (
    "specfind merge results/ -o all.fits",
    "specfind merge a.fits b.fits -o quasars.fits --quasars-only",
)


def add_arguments(parser: Parser) -> None:
    common.add_results(parser)
    common.add_output(parser)
    common.add_finds_only(parser)


@common.on_results
def run(arguments: Arguments, results: Results) -> None:
    """Join results, or candidates files, into one catalogue."""
    from specfind.pipeline.merge import repeated_spectra
    from specfind.report.text import counted

    product = results.write(arguments.output, arguments.only, arguments.overwrite)
    if repeats := repeated_spectra(product):
        common.note(f"rows that repeat an earlier row's identifiers, all kept: {repeats:,}")
    rows = counted(len(product.first_table), "row")
    common.show([f"Wrote {arguments.output}: {rows} from {counted(results.count, 'file')}"])
