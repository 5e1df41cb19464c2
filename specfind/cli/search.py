"""specfind run, candidates and stages."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from specfind.cli import common
from specfind.cli.common import Arguments
from specfind.core.errors import ConfigError, first_line

STAGE_OPTIONS = {
    "squeze": ("model", "paper", "sky_mask", "threshold", "quasars_only"),
    "gasnet": ("lens_model", "lens_threshold", "redshifts"),
}


def add_commands(commands: Any) -> None:
    parser = common.add_command(
        commands,
        "run",
        run,
        "specfind run spPlate-1234-56789.fits          # writes specfind-spPlate-1234-56789.fits",
        "specfind run spectra/ -o quasars.fits --quasars-only --threshold 0.9",
        "specfind run @plates.txt -o results/          # a result for each plate",
    )
    _add_shared(parser, required=False)
    add_stage_options(parser)
    parser.add_argument(
        "--threshold",
        type=common.number(float, 0, 1),
        metavar="P",
        help="IS_QSO is PROB above this (default: the model's own)",
    )
    parser.add_argument(
        "--quasars-only", action="store_true", help="keep only the rows with IS_QSO"
    )
    parser.add_argument("--lens-model", type=Path, metavar="FILE", help="from `train gasnet`")
    parser.add_argument(
        "--lens-threshold",
        type=common.number(float, 0, 1),
        metavar="P",
        help="a lens candidate has P_LENS above this (default: 0.95)",
    )
    common.add_files(
        parser,
        "--redshifts",
        "spZbest or redrock files, for gasnet to take classes and redshifts from",
    )

    parser = common.add_command(
        commands,
        "candidates",
        candidates,
        "specfind candidates spPlate-1234-56789.fits -o candidates.fits",
        "specfind candidates spectra/ --paper --sky-mask sky.txt --truth superset.fits -o c.fits",
    )
    _add_shared(parser, required=True)
    common.add_line_options(parser)
    common.add_files(parser, "--truth", "truth tables, to label the trials")

    common.add_command(commands, "stages", stages, "specfind stages")


def add_stage_options(parser: common.Parser) -> None:
    parser.add_argument(
        "--stages",
        type=common.names(str),
        default=["squeze", "gasnet"],
        metavar="A,B",
        help="(default: squeze,gasnet)",
    )
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="TOML, with a table of options for each stage"
    )


def stage_options(arguments: Arguments) -> dict[str, dict[str, Any]]:
    """An option on the command line replaces the one in the file."""
    from specfind.pipeline.run import read_stage_options

    for name, owned in STAGE_OPTIONS.items():
        if name not in arguments.stages and (given := _given(arguments, *owned)):
            raise ConfigError(f"--{next(iter(given)).replace('_', '-')} needs the {name} stage")
    lens = _given(arguments, "lens_model", "lens_threshold")
    typed = {
        "squeze": _given(arguments, "model", "paper", "sky_mask", "threshold"),
        "gasnet": {name.removeprefix("lens_"): value for name, value in lens.items()},
    }
    filed = read_stage_options(arguments.config) if arguments.config else {}
    return {name: filed.get(name, {}) | typed.get(name, {}) for name in arguments.stages}


def _add_shared(parser: common.Parser, required: bool) -> None:
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        required=required,
        help="one file for all inputs, or DIR/ for a file per plate",
    )
    parser.add_argument(
        "--model", type=Path, metavar="FILE", help="from `train squeze`, or upstream's"
    )
    common.add_search_options(parser)
    parser.add_argument(
        "--mpi", action="store_true", help="share the inputs among the ranks of mpiexec"
    )


def run(arguments: Arguments) -> int:
    """Find quasars and lenses, and write a row for every spectrum."""
    from specfind.pipeline.run import StagesJob

    options, rest = (
        stage_options(arguments),
        (arguments.catalogue, arguments.redshifts, arguments.quasars_only),
    )
    return _run(arguments, lambda threads: StagesJob(options, threads, *rest))


def candidates(arguments: Arguments) -> int:
    """Write every trial redshift with its metrics."""
    from specfind.io.truth import Truth
    from specfind.pipeline.candidates import CandidatesJob
    from specfind.squeze.stage import SquezeConfig, SquezeStage

    def make_job(threads: int) -> CandidatesJob:
        stage = SquezeStage(
            SquezeConfig(threads=threads, **_given(arguments, "model", "paper", "sky_mask"))
        )
        truth = Truth.read(arguments.truth) if arguments.truth else None
        lines = arguments.lines, arguments.trial_lines
        return CandidatesJob(stage, *lines, arguments.catalogue, truth)

    return _run(arguments, make_job)


def stages(arguments: Arguments) -> None:
    """List the installed stages and readers."""
    from specfind.core.plugins import READER_GROUP, STAGE_GROUP, installed

    for title, group in (("stages", STAGE_GROUP), ("readers", READER_GROUP)):
        print(f"{title}:")
        for name, entry in installed(group).items():
            try:
                purpose = (entry.load().__doc__ or "").strip().partition("\n")[0]
            except Exception as error:  # whatever a plugin does wrong, the others are still listed
                purpose = f"BROKEN: {first_line(error)}"
            package = f"{entry.dist.name} {entry.dist.version}" if entry.dist else ""
            common.show([f"  {name:<12} {package:<16} {purpose}"])


def _given(arguments: Arguments, *names: str) -> dict[str, Any]:
    values = {name: getattr(arguments, name, None) for name in names}
    return {name: value for name, value in values.items() if value or isinstance(value, float)}


def _run(arguments: Arguments, make_job: Callable[[int], Any]) -> int:
    from specfind.batch.engine import Request, run_files
    from specfind.report.summary import counted

    request = Request(
        arguments.inputs,
        arguments.output,
        arguments.overwrite,
        arguments.threads,
        common.files_read(arguments),
        arguments.mpi,
    )
    report = run_files(request, make_job, common.note)
    if report is None:
        return 0
    if written := report.written:
        where = (
            written[0] if len(written) == 1 else f"{len(written):,} files in {written[0].parent}"
        )
        failed = f"; {counted(len(report.failures), 'input')} failed" if report.failures else ""
        common.show([*report.tally.lines(), f"Wrote {where}{failed}"])
    return 1 if report.failures or report.problems else 0
