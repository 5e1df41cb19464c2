"""specfind inject."""

import argparse
from collections.abc import Callable
from pathlib import Path

from specfind.cli import common
from specfind.cli.common import Arguments, Parser

EXAMPLES = (
    "specfind inject spPlate-1234-56789.fits -o selection.fits    # and selection.png",
    "specfind inject plates/ --fluxes 5,10,20 --repeats 3 -o selection.csv --figure selection.pdf",
)
FLUXES = "2.5,5,10,20,40,80"
REDSHIFTS = "0.1,0.3,0.5,0.7,0.9,1.1,1.3,1.5,1.7"


def add_arguments(parser: Parser) -> None:
    common.add_inputs(parser)
    common.add_output(parser, "FITS; or .csv, with the false finds in OUT-false-finds.csv")
    add = parser.add_argument
    add("--figure", type=common.figure_path, metavar="FILE", help="(default: OUT, as .png)")
    add(
        "--fluxes",
        type=_numbers(1, 1e-30, 1e30),
        default=FLUXES,
        metavar="A,B",
        help=f"of [O II], in the input's unit times Angstrom (default: {FLUXES})",
    )
    add(
        "--source-redshifts",
        type=_numbers(2, 0, 1.7),
        default=REDSHIFTS,
        metavar="A,B",
        help=f"the edges of the cells (default: {REDSHIFTS})",
    )
    add(
        "--repeats",
        type=common.number(int, 1, 1000),
        default=1,
        metavar="N",
        help="sources for each galaxy and flux (default: 1)",
    )
    add(
        "--resolution",
        type=common.number(float, 100, 100_000),
        default=2000.0,
        metavar="R",
        help="the spectrograph's resolving power (default: 2000)",
    )
    common.add_lens_options(parser)
    common.add_sky_mask(parser)
    common.add_seed(parser)


def run(arguments: Arguments) -> int:
    """Measure the lens search's completeness and false finds on your own galaxies.

    Mock sources are added over a grid of flux and redshift. False finds are counted in the same
    spectra with their residuals negated, where no real source can be.
    """
    from specfind.cli.run import given
    from specfind.core.threads import thread_count
    from specfind.gasnet.stage import GasnetConfig
    from specfind.pipeline.injection import Grid
    from specfind.pipeline.injection_files import InjectionOutputs, inject_files

    a = arguments
    outputs = InjectionOutputs.checked(a.output, a.figure, a.overwrite, map(Path, a.redshifts))
    flags = given(a, "lens_model", "lens_threshold", "sky_mask")
    config = GasnetConfig(**{name.removeprefix("lens_"): it for name, it in flags.items()})
    grid = Grid(a.fluxes, a.source_redshifts, a.repeats, a.resolution, a.seed)
    lines, failures = inject_files(
        a.inputs, config, grid, a.redshifts, outputs, thread_count(a.threads), common.note
    )
    for cause in failures:
        common.complain(cause)
    common.show([*lines, "", f"Wrote {', '.join(str(it.path) for it in outputs if it)}"])
    return 1 if failures else 0


def _numbers(fewest: int, lowest: float, highest: float) -> Callable[[str], list[float]]:
    def parse(text: str) -> list[float]:
        values = {
            common.number(float, lowest, highest)(it) for it in text.replace(",", " ").split()
        }
        if not fewest <= len(values) <= 100:
            raise argparse.ArgumentTypeError(f"must be {fewest} to 100 different numbers")
        return sorted(values)

    return parse
