"""specfind desi."""

import os
from importlib.util import find_spec
from pathlib import Path

from specfind.cli import common
from specfind.cli.common import Arguments, Parser
from specfind.cli.run import add_stage_options, stage_options
from specfind.core.errors import SpecfindError

EXAMPLES = (
    "specfind desi --coadd coadd-0-1.fits --redrock redrock-0-1.fits --output qso_qn-0-1.fits",
)
ONLY_TARGETS = {"all": False, "all_targets": False, "qso": True, "qso_targets": True}
ONLY_FINDS = {"all": False, "restricted": True}


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    for name in ("coadd", "redrock", "output"):
        add(f"--{name}", type=Path, required=True, metavar="FILE")
    add("--target_selection", default="all", metavar="all|qso", help="(default: all)")
    add(
        "--save_target",
        default="all",
        metavar="all|restricted",
        help="every row (the default), or the finds",
    )
    common.add_files(parser, "--templates", "redrock's, for the refit (default: RR_TEMPLATE_DIR)")
    add_stage_options(parser)
    common.add_threads(parser)


def run(arguments: Arguments) -> int:
    """Stand in for the QuasarNet afterburner in DESI's pipeline. Its old product is replaced."""
    from specfind.core.threads import thread_count
    from specfind.io.outputs import OutputFile
    from specfind.pipeline.run import StagesJob
    from specfind.redrock.stage import RedrockConfig, RedrockStage
    from specfind.surveys.desi.step.afterburner import Afterburner, is_afterburner_product

    a, choices = arguments, []
    for option, known in (("target_selection", ONLY_TARGETS), ("save_target", ONLY_FINDS)):
        value = getattr(a, option)
        if value.lower() not in known:  # status 1, as from DESI's own afterburners
            raise SpecfindError(f"--{option} must be one of {', '.join(known)}, not {value!r}")
        choices.append(known[value.lower()])
    output = OutputFile(
        a.output, "desi", True, [a.coadd, a.redrock], is_afterburner_product
    ).checked()
    job = StagesJob(stage_options(a), thread_count(a.threads))
    can_refit = a.templates or (os.environ.get("RR_TEMPLATE_DIR") and find_spec("redrock"))
    refitter = RedrockStage(RedrockConfig(templates=a.templates)) if can_refit else None
    step = Afterburner(job, choices[0], choices[1], refitter, common.note)
    for problem in (problems := step.run(a.coadd, a.redrock, output)):
        common.complain(problem)
    common.show([f"Wrote {a.output}"])
    return 1 if problems else 0
