"""specfind evaluate, merge and lenses."""

import argparse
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
        "specfind evaluate results/ --truth Superset_DR12Q.fits --plots scores.pdf",
    )
    add_results(parser)
    common.add_files(parser, "--truth", "truth tables: FITS, ECSV or CSV", required=True)
    common.add_json(parser)
    parser.add_argument(
        "--plots", type=figure_path, metavar="FILE", help="also draw the scores, as .png or .pdf"
    )

    parser = common.add_command(
        commands,
        "merge",
        merge,
        "specfind merge results/ -o all.fits",
        "specfind merge a.fits b.fits -o quasars.fits --quasars-only",
    )
    add_results(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="OUT", required=True)
    parser.add_argument(
        "--quasars-only", action="store_true", help="keep only the rows with IS_QSO"
    )

    parser = common.add_command(
        commands,
        "lenses",
        lenses,
        "specfind lenses results/ -o lenses.fits",
        "specfind lenses results/ --redshifts spZbest-*.fits -o lenses.csv",
    )
    add_results(parser)
    parser.add_argument(
        "-o", "--output", type=Path, metavar="OUT", required=True, help="FITS, or .csv"
    )
    common.add_files(parser, "--redshifts", "spZbest or redrock files, for the column Z_PIPELINE")


def add_results(parser: common.Parser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="RESULT", help=common.INPUT_HELP)
    parser.add_argument(
        "--allow-mixed", action="store_true", help="accept results of different models or settings"
    )
    common.add_overwrite(parser)


def figure_path(text: str) -> Path:
    if Path(text).suffix.lower() not in (".png", ".pdf"):
        raise argparse.ArgumentTypeError(f"must end in .png or .pdf, not {text!r}")
    return Path(text)


def evaluate(arguments: Arguments) -> None:
    """Score results against the truth: purity, completeness and redshift errors."""
    from specfind.io.products import read_products
    from specfind.io.truth import Truth
    from specfind.pipeline.evaluate import score_products
    from specfind.report import lens_scores, quasar_scores

    common.check_json(arguments)
    products, truth = read_products(arguments.inputs), Truth.read(arguments.truth)
    if arguments.plots:
        check_output(arguments, arguments.plots, [path for path, _ in products])
    scores, notes = score_products(products, truth, arguments.allow_mixed)
    for line in notes:
        common.note(line)
    lines = []
    for stage, title, words in (
        ("squeze", "Quasars", quasar_scores),
        ("gasnet", "Lenses", lens_scores),
    ):
        if stage in scores:
            lines += ["", f"== {title} ==", *words.full_report(scores[stage])]
    if arguments.plots:
        from specfind.pipeline.pictures import evaluation
        from specfind.report.figure_style import save_figures

        save_figures(arguments.plots, [evaluation(products, truth, scores)], arguments.overwrite)
        common.note(f"wrote {arguments.plots}")
    common.report(arguments, scores, lines[1:])


def lenses(arguments: Arguments) -> None:
    """Write the lens candidates of results as a ranked catalogue."""
    from specfind.io.products import read_products
    from specfind.io.truth import Truth
    from specfind.pipeline.lens_catalogue import ranked_candidates, write_catalogue
    from specfind.pipeline.merge import merged
    from specfind.report.summary import counted

    products = read_products(arguments.inputs)
    check_output(arguments, arguments.output, [path for path, _ in products])
    product = merged(products, arguments.allow_mixed)
    redshifts = Truth.read(arguments.redshifts) if arguments.redshifts else None
    table = ranked_candidates(product, products[0][0], redshifts)
    write_catalogue(arguments.output, table, product, arguments.overwrite)
    common.show([f"Wrote {arguments.output}: {counted(len(table), 'lens candidate')}"])


def check_output(arguments: Arguments, output: Path, read: list[Path]) -> None:
    from specfind.core.files import check_destination
    from specfind.io.inputs import listings_in

    inputs = [*read, *listings_in(arguments.inputs), *common.files_read(arguments)]
    check_destination(output, arguments.overwrite, inputs)


def merge(arguments: Arguments) -> None:
    """Join results, or candidates files, into one catalogue."""
    from specfind.io.products import read_products, write_product
    from specfind.pipeline.merge import merged, repeated_spectra
    from specfind.pipeline.run import only_quasars
    from specfind.report.summary import counted

    products = read_products(arguments.inputs)
    check_output(arguments, arguments.output, [path for path, _ in products])
    product = merged(products, arguments.allow_mixed)
    if arguments.quasars_only:
        product = only_quasars(product)
    if repeats := repeated_spectra(product):
        common.note(f"rows that repeat an earlier row's identifiers, all kept: {repeats:,}")
    if failed := int((product.inputs["ERROR"] != "").sum()):
        common.note(f"inputs that failed in these runs, as INPUTS lists: {failed:,}")
    write_product(arguments.output, product, arguments.overwrite)
    rows = counted(len(next(iter(product.tables.values()))), "row")
    common.show([f"Wrote {arguments.output}: {rows} from {counted(len(products), 'file')}"])
