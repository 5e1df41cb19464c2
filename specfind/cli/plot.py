"""specfind plot."""

from pathlib import Path
from typing import TYPE_CHECKING

from specfind.cli import common
from specfind.cli.common import Arguments, Parser
from specfind.core.errors import ConfigError

if TYPE_CHECKING:
    from specfind.pipeline.viewed_results import Results

EXAMPLES = (
    "specfind plot result.fits -o overview.pdf",
    "specfind plot result.fits --id 7102-56666-82 -o quasar.png",
    "specfind plot result.fits --id 82 114 126 -o three.pdf --spectra /new/place/",
    "specfind plot result.fits --list disagreements.csv -o disagreements.pdf",
)


def add_arguments(parser: Parser) -> None:
    common.add_results(parser)
    common.add_output(parser, ".png or .pdf", common.figure_path)
    common.add_only(parser)
    common.add_spectra(parser)
    add = parser.add_argument
    common.add_chosen(parser, "the spectra to draw")
    add("--model", type=Path, metavar="FILE", help="the run's quasar model, if it was your own")
    add("--dpi", type=common.number(int, 50, 600), metavar="N", help="(default for a PNG: 150)")


@common.on_results
def run(arguments: Arguments, results: Results) -> None:
    """Draw spectra with what was found in them, or an overview of a run."""
    from specfind.core.identifiers import row_names
    from specfind.pipeline.pictures import overview, spectrum_figures
    from specfind.report.figure_style import write_figures

    names, only = arguments.id, arguments.only
    if len(table := results.product.first_table) == 1 and not (names or arguments.list):
        names = row_names(table)
    if len(names) > 1 and arguments.output.suffix.lower() != ".pdf":
        raise ConfigError(f"{arguments.output}: several spectra need a .pdf, for a page each")
    output = common.checked_output(arguments, "plot")
    figures = (
        spectrum_figures(results, names, only, arguments.model, common.note, arguments.list)
        if names or arguments.list
        else [overview(results, only)]
    )
    write_figures(output, figures, arguments.dpi)
    common.show([f"Wrote {arguments.output}"])
