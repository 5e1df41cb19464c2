"""specfind run, candidates and stages."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from specfind.cli import common
from specfind.cli.common import Arguments
from specfind.errors import ConfigError, first_line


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
        default=["squeze"],
        metavar="A,B",
        help="(default: squeze)",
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
        "--model", type=Path, metavar="FILE", help="a model of ours or of upstream's"
    )
    common.add_search_options(parser)


def run(arguments: Arguments) -> int:
    """Find quasars, and write a row for every spectrum."""
    from specfind.pipeline.run import StagesJob

    squeze = _squeze_options(arguments, "threshold")
    if "squeze" not in arguments.stages and (squeze or arguments.quasars_only):
        option = next(iter(squeze), "quasars_only").replace("_", "-")
        raise ConfigError(f"--{option} needs the squeze stage")
    options = {name: squeze if name == "squeze" else {} for name in arguments.stages}
    return _run(
        arguments,
        lambda threads: StagesJob(options, arguments.catalogue, arguments.quasars_only, threads),
    )


def candidates(arguments: Arguments) -> int:
    """Write every trial redshift with its metrics."""
    from specfind.io.truth import Truth
    from specfind.pipeline.candidates import CandidatesJob
    from specfind.squeze.stage import SquezeStage

    def make_job(threads: int) -> CandidatesJob:
        stage = SquezeStage(threads=threads, **_squeze_options(arguments))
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


def _squeze_options(arguments: Arguments, *more: str) -> dict[str, Any]:
    given = {name: getattr(arguments, name) for name in ("model", "paper", "sky_mask", *more)}
    return {
        name: value for name, value in given.items() if value is not None and value is not False
    }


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
