"""specfind run, candidates and stages."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from specfind.cli import common
from specfind.cli.common import Arguments
from specfind.errors import ConfigError, first_line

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
    parser.add_argument(
        "--stages",
        type=common.names(str),
        default=["squeze", "gasnet"],
        metavar="A,B",
        help="(default: squeze,gasnet)",
    )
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


def run(arguments: Arguments) -> int:
    """Find quasars and lenses, and write a row for every spectrum."""
    from specfind.pipeline.run import StagesJob

    for name, owned in STAGE_OPTIONS.items():
        if name not in arguments.stages and (given := _given(arguments, *owned)):
            raise ConfigError(f"--{next(iter(given)).replace('_', '-')} needs the {name} stage")
    lens = _given(arguments, "lens_model", "lens_threshold")
    options = {
        "squeze": _given(arguments, "model", "paper", "sky_mask", "threshold"),
        "gasnet": {name.removeprefix("lens_"): value for name, value in lens.items()},
    }
    chosen = {name: options.get(name, {}) for name in arguments.stages}
    tables = arguments.catalogue, arguments.redshifts
    return _run(
        arguments, lambda threads: StagesJob(chosen, *tables, arguments.quasars_only, threads)
    )


def candidates(arguments: Arguments) -> int:
    """Write every trial redshift with its metrics."""
    from specfind.io.truth import Truth
    from specfind.pipeline.candidates import CandidatesJob
    from specfind.squeze.stage import SquezeStage

    def make_job(threads: int) -> CandidatesJob:
        stage = SquezeStage(threads=threads, **_given(arguments, "model", "paper", "sky_mask"))
        truth = Truth.read(arguments.truth) if arguments.truth else None
        lines = arguments.lines, arguments.trial_lines
        return CandidatesJob(stage, *lines, arguments.catalogue, truth, common.note)

    return _run(arguments, make_job)


def stages(arguments: Arguments) -> None:
    """List the installed stages and readers."""
    from specfind.stages import READER_GROUP, STAGE_GROUP, installed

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
    values = {name: getattr(arguments, name) for name in names}
    return {name: value for name, value in values.items() if value or isinstance(value, float)}


def _run(arguments: Arguments, make_job: Callable[[int], Any]) -> int:
    from specfind.pipeline.run import run_files
    from specfind.report.summary import counted

    report = run_files(
        make_job,
        arguments.inputs,
        arguments.output,
        overwrite=arguments.overwrite,
        threads=arguments.threads,
        also_read=common.files_read(arguments),
        complain=common.complain,
    )
    if written := report.written:
        where = (
            written[0] if len(written) == 1 else f"{len(written):,} files in {written[0].parent}"
        )
        failed = f"; {counted(report.failures, 'input')} failed" if report.failures else ""
        common.show([*report.tally.lines(), f"Wrote {where}{failed}"])
    return 1 if report.failures else 0
