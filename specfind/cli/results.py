"""specfind evaluate and merge."""

from pathlib import Path
from typing import Any

from specfind.cli import common
from specfind.cli.common import Arguments


def add_commands(commands: Any) -> None:
    parser = common.add_command(
        commands,
        "evaluate",
        evaluate,
        "specfind evaluate specfind-spPlate-1234-56789.fits --truth spZbest-1234-56789.fits",
        "specfind evaluate results/ --truth Superset_DR12Q.fits --json scores.json",
    )
    _add_shared(parser)
    common.add_files(parser, "--truth", "truth tables: FITS, ECSV or CSV", required=True)
    common.add_json(parser)

    parser = common.add_command(
        commands,
        "merge",
        merge,
        "specfind merge results/ -o all.fits",
        "specfind merge a.fits b.fits -o quasars.fits --quasars-only",
    )
    _add_shared(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="OUT", required=True)
    parser.add_argument(
        "--quasars-only", action="store_true", help="keep only the rows with IS_QSO"
    )


def _add_shared(parser: common.Parser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="RESULT", help=common.INPUT_HELP)
    parser.add_argument(
        "--allow-mixed", action="store_true", help="accept results of different models or settings"
    )
    common.add_overwrite(parser)


def evaluate(arguments: Arguments) -> None:
    """Score results against the truth: purity, completeness and redshift errors."""
    from specfind.io.products import read_products
    from specfind.io.truth import Truth
    from specfind.pipeline.evaluate import score_products
    from specfind.report.scores import full_report

    common.check_json(arguments)
    products, truth = read_products(arguments.inputs), Truth.read(arguments.truth)
    scores, notes = score_products(products, truth, arguments.allow_mixed)
    for line in notes:
        common.note(line)
    common.report(arguments, scores, full_report(scores))


def merge(arguments: Arguments) -> None:
    """Join results, or candidates files, into one catalogue."""
    from specfind.files import check_destination
    from specfind.io.inputs import listings_in
    from specfind.io.products import read_products, write_product
    from specfind.pipeline.merge import merged, repeated_spectra
    from specfind.pipeline.run import only_quasars
    from specfind.report.summary import counted

    products = read_products(arguments.inputs)
    inputs = [*(path for path, _ in products), *listings_in(arguments.inputs)]
    check_destination(arguments.output, arguments.overwrite, inputs)
    product = merged(products, arguments.allow_mixed)
    if arguments.quasars_only:
        product = only_quasars(product)
    if repeats := repeated_spectra(product):
        common.note(f"rows that repeat an earlier row's identifiers, all kept: {repeats:,}")
    write_product(arguments.output, product, arguments.overwrite)
    rows = counted(len(next(iter(product.tables.values()))), "row")
    common.show([f"Wrote {arguments.output}: {rows} from {counted(len(products), 'file')}"])
