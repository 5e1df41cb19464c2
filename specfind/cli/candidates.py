"""specfind candidates."""

from specfind.cli import common
from specfind.cli.common import Arguments, Parser
from specfind.cli.run import add_job_options, given, run_job

EXAMPLES = (
    "specfind candidates spPlate-1234-56789.fits -o candidates.fits",
    "specfind candidates spectra/ --paper --sky-mask sky.txt --truth superset.fits -o c.fits",
)


def add_arguments(parser: Parser) -> None:
    add_job_options(parser, required=True)
    common.add_line_options(parser)
    common.add_files(parser, "--truth", "truth tables, to label the trials")


def run(arguments: Arguments) -> int:
    """Write every trial redshift with its metrics."""
    from specfind.io.truth import Truth
    from specfind.pipeline.candidates import CandidatesJob
    from specfind.squeze.stage import SquezeConfig, SquezeStage

    def make_job(threads: int) -> CandidatesJob:
        config = SquezeConfig(threads=threads, **given(arguments, "model", "paper", "sky_mask"))
        truth = Truth(arguments.truth) if arguments.truth else None
        lines = arguments.lines, arguments.trial_lines
        return CandidatesJob(SquezeStage(config), *lines, arguments.catalogue, truth)

    return run_job(arguments, make_job)
