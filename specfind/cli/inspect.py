"""specfind inspect."""

from typing import TYPE_CHECKING

from specfind.cli import common
from specfind.cli.common import Arguments, Parser

if TYPE_CHECKING:
    from specfind.pipeline.viewed_results import Results

EXAMPLES = (
    "specfind inspect result.fits -o page.html",
    "specfind inspect results/ --only quasars --min-prob 0.1 --limit 500 -o page.html",
    "specfind inspect result.fits --list disagreements.csv -o page.html",
)


def add_arguments(parser: Parser) -> None:
    common.add_results(parser)
    common.add_output(parser, "the page, such as page.html")
    common.add_only(parser)
    common.add_spectra(parser)
    common.add_chosen(parser, "show only these spectra")
    common.add_radius(parser)
    parser.add_argument(
        "--doubtful-first", action="store_true", help="start with the probabilities nearest to 0.5"
    )
    parser.add_argument(
        "--min-prob", type=common.number(float, 0, 1), metavar="P",
        help="show all with at least this probability (default: those that the run selected)",
    )  # fmt: skip
    parser.add_argument(
        "--limit", type=common.number(int, 1, 10**9), metavar="N",
        help="show at most N candidates (default and most: 2,000)",
    )  # fmt: skip
    parser.add_argument(
        "--skip", type=common.number(int, 0, 10**9), default=0, metavar="N",
        help="leave out the first N, which an earlier page showed",
    )  # fmt: skip


@common.on_results
def run(arguments: Arguments, results: Results) -> None:
    """Write a page on which to grade the candidates; it works offline, in any browser."""
    from specfind.report.text import counted

    a = arguments
    choices = {"only": a.only, "min_probability": a.min_prob, "skip": a.skip, "limit": a.limit}
    choices |= {"names": a.id, "listed": a.list, "doubtful_first": a.doubtful_first}
    page = results.inspect(a.output, a.overwrite, **choices)
    if page.left:
        common.note(
            f"{page.left:,} more are left; --skip {a.skip + page.shown} makes the next page"
        )
    common.show([f"Wrote {a.output}: {counted(page.shown, 'candidate')}, {page.size / 1e6:.1f} MB"])
