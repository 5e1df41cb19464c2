"""specfind priors."""

from typing import TYPE_CHECKING

from specfind.cli import common
from specfind.cli.common import Arguments, Parser

if TYPE_CHECKING:
    from specfind.pipeline.viewed_results import Results

EXAMPLES = (
    "specfind priors specfind-coadd-0-1000.fits -o priors.fits",
    "rrdesi -i coadd-0-1000.fits --priors priors.fits -o refitted.fits",
)


def add_arguments(parser: Parser) -> None:
    common.add_results(parser)
    common.add_output(parser)
    parser.add_argument(
        "--function",
        choices=("tophat", "gaussian"),
        help="(default: tophat, unless the redrock here cannot read it)",
    )


@common.on_results
def run(arguments: Arguments, results: Results) -> None:
    """Write a priors file that holds redrock to the quasars' redshifts."""
    from specfind.io.outputs import starts_like
    from specfind.redrock.priors import TEMPLATE_RANGE, binding_function, write_priors
    from specfind.report.text import counted

    recognises = starts_like("SIMPLE.*EXTNAME = 'PRIORS")
    output = common.checked_output(arguments, "priors", recognises=recognises)
    function = arguments.function or binding_function()
    table = results.priors(function)
    if function != "tophat" and not arguments.function:
        common.note("writing narrow Gaussians, because redrock 0.21 fails on a top hat")
    if left_out := len(results.finds("quasars")) - len(table):
        why = "as repeats, on one doubtful line or outside {} < z < {}".format(*TEMPLATE_RANGE)
        common.note(f"finds left out, {why}: {left_out:,}")
    write_priors(output, table)
    common.show([f"Wrote {arguments.output}: {counted(len(table), 'prior')}"])
