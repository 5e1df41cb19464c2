"""specfind run."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from specfind.cli import common
from specfind.cli.common import Arguments, Parser
from specfind.core.errors import ConfigError

EXAMPLES = (
    "specfind run spPlate-1234-56789.fits          # writes specfind-spPlate-1234-56789.fits",
    "specfind run my-spectrum.txt --air",
    "specfind run spectra/ -o quasars.fits --quasars-only --threshold 0.9",
    "specfind run @plates.txt -o results/          # a result for each plate",
)
# The options that have a flag of their own, by stage.
FLAGS = {
    "squeze": {"model": "model", "paper": "paper", "threshold": "threshold"},
    "gasnet": {"lens_model": "model", "lens_threshold": "threshold"},
}
SHARED_FLAGS = ("sky_mask",)  # for every stage that has the option


def add_arguments(parser: Parser) -> None:
    add_job_options(parser, required=False)
    add_stage_options(parser)
    add, probability = parser.add_argument, common.number(float, 0, 1)
    add(
        "--threshold",
        type=probability,
        metavar="P",
        help="IS_QSO is PROB above this (default: the model's own)",
    )
    common.add_lens_options(parser)
    common.add_finds_only(parser)
    add("--air", action="store_true", help="wavelengths are in air, where a file does not say")
    add("--wave-unit", metavar="UNIT", help="of the wavelengths in plain files, such as nm")
    add(
        "--columns", type=lambda text: tuple(text.split(",")), default=(), metavar="A,B,C",
        help="a table's columns in order: wave, flux, sigma, variance, ivar, mask or skip",
    )  # fmt: skip


def run(arguments: Arguments) -> int:
    """Find quasars and lenses, and write a row for every spectrum."""
    from specfind.core.readers import Hints
    from specfind.pipeline.run import StagesJob

    hints = Hints(arguments.air, arguments.wave_unit, arguments.columns)
    rest = arguments.catalogue, arguments.redshifts, arguments.only, hints
    return run_job(arguments, lambda threads: StagesJob(stage_options(arguments), threads, *rest))


def add_job_options(parser: Parser, required: bool) -> None:
    """For the commands that run a job over many files."""
    add = parser.add_argument
    add(
        "-o",
        "--output",
        metavar="OUT",
        required=required,
        help="one file for all inputs, or DIR/ for a file per plate",
    )
    add("--model", type=Path, metavar="FILE", help="from `train squeze`, or upstream's")
    common.add_search_options(parser)
    add("--mpi", action="store_true", help="share the inputs among the ranks of mpiexec")


def add_stage_options(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "--stages",
        type=common.names(str),
        default=list(FLAGS),
        metavar="A,B",
        help="(default: squeze,gasnet)",
    )
    add("--config", type=Path, metavar="FILE", help="TOML, with a table of options for each stage")


def stage_options(arguments: Arguments) -> dict[str, dict[str, Any]]:
    """Each stage's options. One on the command line replaces the one in the file."""
    from specfind.core.stages import options_of
    from specfind.pipeline.run import read_stage_options

    filed = read_stage_options(arguments.config) if arguments.config else {}
    options = {name: filed.get(name, {}) for name in arguments.stages}
    for name, flags in FLAGS.items():
        for flag, value in given(arguments, *flags).items():
            if name not in options:
                raise ConfigError(f"--{flag.replace('_', '-')} needs the {name} stage")
            options[name][flags[flag]] = value
    for flag, value in given(arguments, *SHARED_FLAGS).items():
        if not (takers := [name for name in options if flag in options_of(name).parameters]):
            raise ConfigError(f"--{flag.replace('_', '-')} needs a stage that takes it")
        for name in takers:
            options[name][flag] = value
    return options


def given(arguments: Arguments, *names: str) -> dict[str, Any]:
    """Those of the named options that were set."""
    values = {name: getattr(arguments, name, None) for name in names}
    return {name: value for name, value in values.items() if value or isinstance(value, float)}


def run_job(arguments: Arguments, make_job: Callable[[int], Any]) -> int:
    """Run a job over the inputs, and say what it did. Returns the exit status."""
    from specfind.batch.engine import Request, run_files
    from specfind.report.text import counted

    a = arguments
    report = run_files(
        Request(a.inputs, a.output, a.overwrite, a.threads, a.mpi), make_job, common.note
    )
    if report is None:
        return 0
    done = []
    if written := report.written:
        common.show(report.tally.lines())
        done.append(
            f"Wrote {written[0]}"
            if len(written) == 1
            else f"Wrote {len(written):,} files in {written[0].parent}"
        )
    if report.kept:
        done.append(
            f"Kept {counted(len(report.kept), 'earlier result')} in {report.kept[0].parent}"
        )
    if done and report.failures:
        listed = f", as {report.failed_list} lists" if report.failed_list else ""
        done[-1] += f"; {counted(len(report.failures), 'input')} failed{listed}"
    if written:
        place = written[0] if len(written) + len(report.kept) == 1 else written[0].parent
        done += report.tally.next_commands(shlex.quote(str(place)))
    common.show(done)
    return 1 if report.failures else 0
