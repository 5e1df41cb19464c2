"""specfind catalogue."""

from pathlib import Path
from typing import TYPE_CHECKING

from specfind.cli import common
from specfind.cli.common import Arguments, Parser
from specfind.core.errors import ConfigError

if TYPE_CHECKING:
    from specfind.pipeline.viewed_results import Results

EXAMPLES = (
    "specfind catalogue results/ -o catalogue.fits",
    "specfind catalogue results/ -o all.csv --redshifts spZbest-*.fits --disagreements differ.csv",
)


def add_arguments(parser: Parser) -> None:
    common.add_results(parser)
    common.add_output(parser, "FITS, .csv or .ecsv")
    common.add_radius(parser)
    parser.add_argument(
        "--keep-repeats", action="store_true", help="a row for every spectrum, not only the best"
    )
    common.add_files(parser, "--redshifts", "a pipeline's tables, to put its answers beside ours")
    parser.add_argument(
        "--disagreements", type=Path, metavar="FILE",
        help="also list where the two differ, for the --list of `inspect` and `plot`",
    )  # fmt: skip


@common.on_results
def run(arguments: Arguments, results: Results) -> None:
    """Write one table of objects, each with its class and redshift."""
    from specfind.io.truth import Truth
    from specfind.pipeline import object_catalogue as objects
    from specfind.report.summary import by_class
    from specfind.report.text import counted

    a = arguments
    if a.disagreements and not a.redshifts:
        raise ConfigError("--disagreements needs --redshifts, the answers to compare with")
    if a.disagreements and a.disagreements.resolve() == a.output.resolve():
        raise ConfigError(f"{a.output}: cannot hold both the catalogue and the disagreements")
    guard = {"inputs": [Path(it) for it in a.redshifts], "recognises": objects.is_catalogue}
    output = common.checked_output(a, "catalogue", a.output, **guard)
    listing = a.disagreements and common.checked_output(a, "catalogue", a.disagreements, **guard)
    pipeline = Truth(a.redshifts) if a.redshifts else None
    made = objects.object_catalogue(results.by_view(), results.radius, a.keep_repeats, pipeline)
    header = {"RADIUS": results.radius}
    objects.write_objects(output, "CATALOGUE", made.table, results.product, header)
    lines = [f"Wrote {a.output}: {counted(made.objects.sum(), 'object')}{by_class(made.objects)}"]
    if made.repeats:
        done = "kept" if a.keep_repeats else "merged"
        lines.append(f"{counted(made.repeats, 'repeat observation')} {done}")
    if made.empty_fibres:
        lines.append(f"{counted(made.empty_fibres, 'sky or unplugged fibre')} left out")
    if pipeline:
        differing = objects.disagreements(made.table)
        lines.append(f"{counted(len(differing), 'disagreement')} with the pipeline")
        if listing:
            objects.write_objects(listing, "DISAGREEMENTS", differing, results.product, header)
            lines[-1] += f", listed in {a.disagreements}"
    for line in results.catalogue_notes(bool(pipeline)):
        common.note(line)
    common.show(lines)
