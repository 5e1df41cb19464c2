"""specfind plot, inspect and grades."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from specfind.cli import common
from specfind.cli.common import Arguments
from specfind.cli.results import add_results, check_output, figure_path
from specfind.core.errors import ConfigError

if TYPE_CHECKING:
    from specfind.pipeline.viewed_results import Results


def add_commands(commands: Any) -> None:
    parser = common.add_command(
        commands,
        "plot",
        plot,
        "specfind plot result.fits -o overview.pdf",
        "specfind plot result.fits --id 7102-56666-82 -o quasar.png",
        "specfind plot result.fits --id 82 114 126 -o three.pdf --spectra /new/place/",
    )
    _add_shared(parser, figure_path, ".png or .pdf")
    _add_spectra(parser)
    parser.add_argument(
        "--id", nargs="+", action="extend", default=[], metavar="NAME",
        help="the spectra to draw: identifiers joined by -, or one that is enough",
    )  # fmt: skip
    parser.add_argument(
        "--model", type=Path, metavar="FILE", help="the run's quasar model, if it was your own"
    )
    parser.add_argument(
        "--dpi", type=common.number(int, 50, 600), metavar="N", help="(default for a PNG: 150)"
    )

    parser = common.add_command(
        commands,
        "inspect",
        inspect,
        "specfind inspect result.fits -o page.html",
        "specfind inspect results/ --only quasars --min-prob 0.1 --limit 500 -o page.html",
    )
    _add_shared(parser, Path, "the page, such as page.html")
    _add_spectra(parser)
    parser.add_argument(
        "--min-prob", type=common.number(float, 0, 1), metavar="P",
        help="show all with at least this probability (default: those that the run selected)",
    )  # fmt: skip
    parser.add_argument(
        "--limit", type=common.number(int, 1, 10**9), metavar="N",
        help="show at most N candidates (default and most: 2,000)",
    )  # fmt: skip
    parser.add_argument(
        "--skip", type=common.number(int, 0, 10**9), default=0, metavar="N",
        help="leave out the first N, which an earlier page showed",
    )  # fmt: skip

    parser = common.add_command(
        commands,
        "grades",
        grades,
        "specfind grades result.fits --grades ana.json bo.json --only lenses -o lenses.csv",
        "specfind grades result.fits --grades ana.json --only quasars -o truth.fits",
    )
    _add_shared(parser, Path, "FITS, or .csv")
    common.add_files(parser, "--grades", "exported from the page, by each person", required=True)
    common.add_files(parser, "--redshifts", "spZbest or redrock files, for the lenses' Z_PIPELINE")
    parser.add_argument(
        "--keep-rejected", action="store_true", help="also list lenses with a mean score below 7"
    )


def _add_shared(parser: common.Parser, output_type: Any, output_help: str) -> None:
    add_results(parser)
    parser.add_argument(
        "-o", "--output", type=output_type, metavar="OUT", required=True, help=output_help
    )
    parser.add_argument("--only", choices=("lenses", "quasars"), help="leave out the other kind")


def _add_spectra(parser: common.Parser) -> None:
    parser.add_argument(
        "--spectra", nargs="+", action="extend", default=[], metavar="INPUT",
        help=f"where the spectra are, if they have moved: {common.INPUT_HELP}",
    )  # fmt: skip


def _open_results(arguments: Arguments, *also_read: Path) -> "Results":
    from specfind.io.inputs import listings_in
    from specfind.pipeline.viewed_results import Results

    places = vars(arguments).get("spectra", [])
    results = Results(*arguments.inputs, spectra=places, allow_mixed=arguments.allow_mixed)
    check_output(arguments, arguments.output, [*results.files(), *listings_in(places), *also_read])
    return results


def plot(arguments: Arguments) -> None:
    """Draw spectra with what was found in them, or an overview of a run."""
    from specfind.pipeline.pictures import overview, spectrum_figures
    from specfind.report.figure_style import save_figures

    names, only = arguments.id, arguments.only
    if len(names) > 1 and arguments.output.suffix.lower() != ".pdf":
        raise ConfigError(f"{arguments.output}: several spectra need a .pdf, for a page each")
    results = _open_results(arguments)
    figures = (
        spectrum_figures(results, names, only, arguments.model, common.note)
        if names
        else [overview(results, only)]
    )
    save_figures(arguments.output, figures, arguments.overwrite, arguments.dpi)
    common.show([f"Wrote {arguments.output}"])


def inspect(arguments: Arguments) -> None:
    """Write a page on which to grade the candidates; it works offline, in any browser."""
    from specfind.core.files import write_whole
    from specfind.grading.inspection import grading_page
    from specfind.report.summary import counted

    results, skip = _open_results(arguments), arguments.skip
    page = grading_page(results, arguments.only, arguments.min_prob, skip, arguments.limit)
    content = page.html.encode()
    write_whole(arguments.output, content, arguments.overwrite)
    if page.left:
        common.note(f"{page.left:,} more are left; --skip {skip + page.shown} makes the next page")
    size = f"{len(content) / 1e6:.1f} MB"
    common.show([f"Wrote {arguments.output}: {counted(page.shown, 'candidate')}, {size}"])


def grades(arguments: Arguments) -> None:
    """Combine people's grades into the final catalogue of lenses, or a truth table of quasars."""
    from specfind.grading.grade_files import read_grade_files
    from specfind.grading.verdicts import graded_catalogue
    from specfind.io.truth import Truth
    from specfind.pipeline.lens_catalogue import write_catalogue
    from specfind.report.summary import counted

    results = _open_results(arguments, *arguments.grades)
    given = read_grade_files(arguments.grades)
    redshifts = Truth.read(arguments.redshifts) if arguments.redshifts else None
    made = graded_catalogue(results, given, arguments.only, arguments.keep_rejected, redshifts)
    write_catalogue(arguments.output, made.table, results.product, arguments.overwrite, made.sought)
    for line in made.notes:
        common.note(line)
    graded = counted(made.graded, f"graded {made.sought.name} candidate")
    common.show([f"Wrote {arguments.output}: {made.accepted:,} accepted of {graded}"])
