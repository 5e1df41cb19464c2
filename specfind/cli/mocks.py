"""specfind simulate and demo."""

from pathlib import Path
from typing import Any

from specfind.cli import common
from specfind.cli.common import Arguments
from specfind.core.errors import ConfigError

FIBERS = {"sdss": 1000, "desi": 500, "weave": 200}


def add_commands(commands: Any) -> None:
    parser = common.add_command(
        commands,
        "simulate",
        simulate,
        "specfind simulate mock.fits                   # also writes mock-truth.fits",
        "specfind simulate coadd-mock.fits --survey desi   # and spectra-, redrock- and the truth",
        "specfind simulate far.fits --fibers 300 --quasar-z 4 5.5 --seed 7",
    )
    parser.add_argument("output", type=Path, metavar="OUT")
    parser.add_argument("--survey", choices=FIBERS, default="sdss", help="(default: sdss)")
    parser.add_argument(
        "--fibers",
        type=common.number(int, 1, 20_000),
        metavar="N",
        help="(default: 1000 for SDSS, 500 for DESI, 200 for WEAVE)",
    )
    parser.add_argument(
        "--quasar-z",
        type=common.number(float, 0.01, 7),
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="flat quasar redshifts in this range (default: peaking near 2)",
    )
    common.add_seed(parser)
    common.add_overwrite(parser)

    common.add_seed(common.add_command(commands, "demo", demo, "specfind demo"))


def simulate(arguments: Arguments) -> None:
    """Write a mock plate of quasars, stars, galaxies, lenses and sky, and its truth table."""
    if arguments.quasar_z and arguments.quasar_z[0] > arguments.quasar_z[1]:
        raise ConfigError("--quasar-z takes the lower redshift first")
    from specfind.pipeline.mock_files import simulate_survey

    fibers = arguments.fibers or FIBERS[arguments.survey]
    paths = simulate_survey(
        arguments.survey,
        arguments.output,
        fibers,
        arguments.seed,
        arguments.overwrite,
        arguments.quasar_z,
    )
    common.show([f"Wrote {', '.join(map(str, paths))}"])


def demo(arguments: Arguments) -> None:
    """Simulate a plate, find its quasars and lenses, and compare them with the truth."""
    from specfind.pipeline.demo import run_demo

    common.note("simulating a plate of mock spectra")
    common.show(run_demo(arguments.seed))
