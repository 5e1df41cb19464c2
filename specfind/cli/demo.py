"""specfind demo."""

from specfind.cli import common
from specfind.cli.common import Arguments

EXAMPLES = ("specfind demo",)
add_arguments = common.add_seed


def run(arguments: Arguments) -> None:
    """Simulate a plate, find its quasars and lenses, and compare them with the truth."""
    from specfind.pipeline.demo import run_demo

    common.note("simulating a plate of mock spectra")
    common.show(run_demo(arguments.seed))
