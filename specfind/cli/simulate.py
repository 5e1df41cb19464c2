"""specfind simulate."""

from pathlib import Path

from specfind.cli import common
from specfind.cli.common import Arguments, Parser
from specfind.core.errors import ConfigError

EXAMPLES = (
    "specfind simulate mock.fits                   # also writes mock-truth.fits",
    "specfind simulate coadd-mock.fits --survey desi   # and spectra-, redrock- and the truth",
    "specfind simulate far.fits --fibers 300 --quasar-z 4 5.5 --seed 7",
)


def add_arguments(parser: Parser) -> None:
    from specfind.core.readers import mock_writers

    add = parser.add_argument
    add("output", type=Path, metavar="OUT")
    add("--survey", choices=list(mock_writers()), default="sdss", help="(default: sdss)")
    add("--fibers", type=common.number(int, 1, 20_000), metavar="N", help="(default: the survey's)")
    add(
        "--quasar-z", type=common.number(float, 0.01, 7), nargs=2, metavar=("LOW", "HIGH"),
        help="flat quasar redshifts in this range (default: peaking near 2)",
    )  # fmt: skip
    common.add_seed(parser)
    common.add_overwrite(parser)


def run(arguments: Arguments) -> None:
    """Write a mock plate of quasars, stars, galaxies, lenses and sky, and its truth table."""
    a = arguments
    if a.quasar_z and a.quasar_z[0] > a.quasar_z[1]:
        raise ConfigError("--quasar-z takes the lower redshift first")
    from specfind.pipeline.mock_files import simulate_survey

    paths = simulate_survey(a.survey, a.output, a.fibers, a.seed, a.overwrite, a.quasar_z)
    common.show([f"Wrote {', '.join(map(str, paths))}"])
