"""specfind desi and priors."""

from pathlib import Path
from typing import Any

from specfind.cli import common, search
from specfind.cli.common import Arguments
from specfind.core.errors import InputError, SpecfindError

ONLY_TARGETS = {"all": False, "all_targets": False, "qso": True, "qso_targets": True}
ONLY_FINDS = {"all": False, "restricted": True}


def add_commands(commands: Any) -> None:
    parser = common.add_command(
        commands,
        "desi",
        desi,
        "specfind desi --coadd coadd-0-1000.fits --redrock redrock-0-1000.fits --output found.fits",
    )
    for name in ("coadd", "redrock", "output"):
        parser.add_argument(f"--{name}", type=Path, required=True, metavar="FILE")
    parser.add_argument(
        "--target_selection", default="all", metavar="all|qso", help="(default: all)"
    )
    parser.add_argument(
        "--save_target",
        default="all",
        metavar="all|restricted",
        help="every row (the default), or the finds",
    )
    search.add_stage_options(parser)
    common.add_threads(parser)

    parser = common.add_command(
        commands,
        "priors",
        priors,
        "specfind priors specfind-coadd-0-1000.fits -o priors.fits",
        "rrdesi -i coadd-0-1000.fits --priors priors.fits -o refitted.fits",
    )
    parser.add_argument("inputs", nargs="+", metavar="RESULT", help=common.INPUT_HELP)
    parser.add_argument("-o", "--output", type=Path, metavar="OUT", required=True)
    parser.add_argument(
        "--function",
        choices=("tophat", "gaussian"),
        help="(default: tophat, unless the redrock here cannot read it)",
    )
    common.add_overwrite(parser)


def desi(arguments: Arguments) -> int:
    """Run as an afterburner in DESI's pipeline. An old output is replaced."""
    from specfind.core.files import check_destination
    from specfind.core.threads import thread_count
    from specfind.io.products import write_product
    from specfind.pipeline.run import StagesJob
    from specfind.surveys.desi.step import afterburner, protect_survey_data

    choices = []
    for option, known in (("target_selection", ONLY_TARGETS), ("save_target", ONLY_FINDS)):
        value = getattr(arguments, option)
        if value.lower() not in known:  # status 1, as from DESI's own afterburners
            raise SpecfindError(f"--{option} must be one of {', '.join(known)}, not {value!r}")
        choices.append(known[value.lower()])
    inputs = arguments.coadd, arguments.redrock
    check_destination(arguments.output, True, [*inputs, *common.files_read(arguments)])
    protect_survey_data(arguments.output)
    job = StagesJob(search.stage_options(arguments), thread_count(arguments.threads))
    product, problems = afterburner(job, *inputs, *choices)
    write_product(arguments.output, product, overwrite=True)
    for problem in problems:
        common.complain(problem)
    common.show([f"Wrote {arguments.output}"])
    return 1 if problems else 0


def priors(arguments: Arguments) -> None:
    """Write a priors file that holds redrock to the quasars' redshifts."""
    from specfind.core.files import check_destination
    from specfind.core.readers import target_ids
    from specfind.core.tables import ABSENT_ID, names_of
    from specfind.io.products import read_products
    from specfind.pipeline.merge import merged
    from specfind.redrock.priors import (
        TEMPLATE_RANGE,
        binding_finds,
        binding_function,
        priors_table,
        write_priors,
    )
    from specfind.report.summary import counted

    products = read_products(arguments.inputs)
    check_destination(arguments.output, arguments.overwrite, [path for path, _ in products])
    tables = merged(products).tables
    if "SQUEZE" not in tables:
        raise InputError(f"{products[0][0]}: has no SQUEZE table")
    found = binding_finds(tables["SQUEZE"])
    if "OBID" in names_of(found) and len(set(found["OBID"].tolist()) - {ABSENT_ID}) > 1:
        raise InputError(
            f"{products[0][0]}: WEAVE's priors go by fibre, so give one block at a time"
        )
    function = arguments.function or binding_function()
    if function != "tophat" and not arguments.function:
        common.note("writing narrow Gaussians, because redrock 0.21 fails on a top hat")
    table = priors_table(target_ids(found), found, function)
    if left_out := int(tables["SQUEZE"]["IS_QSO"].sum()) - len(table):
        reach = f"{TEMPLATE_RANGE[0]} < z < {TEMPLATE_RANGE[1]}"
        common.note(
            f"finds left out, as repeats, on one doubtful line or outside {reach}: {left_out:,}"
        )
    write_priors(arguments.output, table, arguments.overwrite)
    common.show([f"Wrote {arguments.output}: {counted(len(table), 'prior')}"])
