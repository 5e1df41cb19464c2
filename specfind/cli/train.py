"""specfind train."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from specfind.cli import common
from specfind.cli.common import Arguments

if TYPE_CHECKING:
    from specfind.io.outputs import OutputFile
    from specfind.squeze.training.examples import TrainingSet
    from specfind.squeze.training.trainer import TrainingOptions

EXAMPLES = ("specfind train squeze plates/ --truth superset.fits -o model.npz",)
LENS_DEFAULTS = {"compact": (1_600_000, 6), "paper": (240_000, 30)}  # spectra and epochs


def run(arguments: Arguments) -> None:
    """Train a model for a stage."""


def add_arguments(parent: common.Parser) -> None:
    stages = parent.add_subparsers(title="stages", metavar="STAGE", required=True)
    parser = common.add_command(
        stages,
        "squeze",
        train_squeze,
        "specfind train squeze plates/ --truth superset.fits -o model.npz",
        "specfind train squeze candidates.fits --truth labels.csv --extra-columns MAG -o model.npz",
        "specfind train squeze plates/ --truth superset.fits --paper -o paper.npz",
    )
    parser.add_argument("-o", "--output", type=Path, metavar="MODEL", required=True)
    add_squeze_options(parser)
    parser.add_argument(
        "--folds",
        type=common.number(int, 0, 20),
        metavar="N",
        help="of the cross-validation that calibrates PROB (default: 4; with --paper, 0)",
    )

    parser = common.add_command(
        stages,
        "gasnet",
        train_gasnet,
        "specfind train gasnet plates/ --truth spZbest-*.fits -o lenses.npz",
        "specfind train gasnet plates/ --truth spZbest-*.fits --arch paper -o paper.npz",
    )
    parser.add_argument("-o", "--output", type=Path, metavar="MODEL", required=True)
    common.add_inputs(parser)
    common.add_files(parser, "--truth", "tables of classes and redshifts", required=True)
    common.add_files(parser, "--stacks", "rest-frame galaxy spectra that supply the ultraviolet")
    parser.add_argument(
        "--arch",
        choices=LENS_DEFAULTS,
        default="compact",
        help="ours (the default), or the paper's three",
    )
    parser.add_argument(
        "--spectra",
        type=common.number(int, 50, 5_000_000),
        metavar="N",
        help="how many to make (default: 1,600,000; for the paper's, 240,000)",
    )
    parser.add_argument(
        "--epochs",
        type=common.number(int, 1, 1000),
        metavar="N",
        help="(default: 6; for the paper's, 30)",
    )
    _add_split_options(parser)

    example = "specfind train stars plates/ --truth spZbest-*.fits -o stars.npz"
    parser = common.add_command(stages, "stars", train_stars, example)
    parser.add_argument("-o", "--output", type=Path, metavar="MODEL", required=True)
    common.add_inputs(parser)
    common.add_files(parser, "--truth", "tables of classes and redshifts", required=True)
    common.add_seed(parser)


def add_squeze_options(parser: common.Parser) -> None:
    common.add_search_options(parser)
    common.add_files(parser, "--truth", "truth tables; not needed for labelled candidates")
    common.add_line_options(parser)
    add = parser.add_argument
    add(
        "--classifier",
        choices=("boosted", "forest"),
        help="boosted trees (the default), or the paper's random forest of seven classes",
    )
    add(
        "--split",
        nargs="?",
        const="2.1",
        metavar="Z",
        help="separate trees below and from this trial redshift (2.1 if left out), or `none`",
        type=lambda text: text if text == "none" else common.number(float, 0, 10)(text),
    )
    add(
        "--trees",
        type=common.number(int, 1, 10_000),
        metavar="N",
        help="(default: 500 boosted, or 1,000 in a forest)",
    )
    add(
        "--augment",
        type=common.number(int, 0, 2_000_000),
        metavar="N",
        help="how many varied spectra to make (default: 150 per labelled one, at most 500,000)",
    )
    add(
        "--extra-columns",
        type=common.names(str.upper),
        default=[],
        metavar="A,B",
        help="catalogue columns to use as inputs, from --catalogue or else --truth",
    )
    _add_split_options(parser)


def _add_split_options(parser: common.Parser) -> None:
    parser.add_argument(
        "--group-by",
        type=str.upper,
        metavar="COLUMN",
        help="the truth column whose groups are held out together (default: PLATE)",
    )
    common.add_seed(parser)


def train_squeze(arguments: Arguments) -> None:
    """Train a quasar finder from labelled spectra or saved candidates."""
    output = _model_file(arguments, "squeze")
    data, options, cores = prepare_squeze(arguments)

    from specfind.core.progress import progress_bar
    from specfind.report.quasar_scores import headline
    from specfind.squeze.model_file import model_bytes
    from specfind.squeze.training.trainer import train

    with progress_bar("training", options.steps, "step") as progress:
        model = train(data, options, cores, progress)
    output.write(model_bytes(model))
    kinds = ", ".join(f"{name} {count:,}" for name, count in model.card["spectra"].items() if count)
    common.show([f"Trained on {len(data.labels):,} labelled spectra ({kinds})"])
    if options.folds:
        scores = model.card["cross_validation"]["labelled"]
        common.show([f"In {options.folds}-fold cross-validation:", *headline(scores)])
    common.show([f"Wrote {arguments.output}"])


def train_gasnet(arguments: Arguments) -> None:
    """Train a lens finder from galaxies of known redshift, and any stars and quasars.

    Needs the `train` extra. If it is interrupted, the same command carries on where it stopped.
    """
    output = _model_file(arguments, "gasnet")

    from specfind.core.threads import thread_count
    from specfind.gasnet.training.trainer import TrainingOptions
    from specfind.io.truth import Truth
    from specfind.pipeline.lens_training import train_lens_finder
    from specfind.report.lens_scores import headline

    spectra, epochs = LENS_DEFAULTS[arguments.arch]
    model = train_lens_finder(
        arguments.inputs,
        Truth.read(arguments.truth, arguments.group_by),
        [Path(it) for it in arguments.stacks],
        TrainingOptions(
            arguments.arch, arguments.spectra or spectra, arguments.epochs or epochs, arguments.seed
        ),
        output,
        cores=thread_count(arguments.threads),
        note=common.note,
    )
    scores = headline(model.card["held_out_scores"])
    common.show(
        ["With mock sources behind held-out galaxies:", *scores, f"Wrote {arguments.output}"]
    )


def train_stars(arguments: Arguments) -> None:
    """Train the model behind P_STAR from labelled stars and other objects."""
    output = _model_file(arguments, "stars")

    from specfind.core.threads import thread_count
    from specfind.io.truth import Truth
    from specfind.pipeline.star_training import train_star_model

    truth, cores = Truth(arguments.truth), thread_count(arguments.threads)
    count = train_star_model(arguments.inputs, truth, output, arguments.seed, cores, common.note)
    common.show([f"Trained on {count:,} labelled spectra", f"Wrote {arguments.output}"])


def _model_file(arguments: Arguments, stage: str) -> OutputFile:
    from specfind.io.model_archive import is_model_of

    recognises = partial(is_model_of, stage)
    return common.checked_output(arguments, f"train {stage}", recognises=recognises)


def prepare_squeze(arguments: Arguments) -> tuple[TrainingSet, TrainingOptions, int]:
    from specfind.core.threads import thread_count
    from specfind.pipeline.training_data import TrainingFiles, load_training_set
    from specfind.squeze.training.trainer import TrainingOptions

    files = TrainingFiles(
        sources=arguments.inputs,
        truth=arguments.truth,
        paper=arguments.paper,
        sky_mask=arguments.sky_mask,
        line_table=arguments.lines,
        trial_lines=arguments.trial_lines,
        extra_columns=arguments.extra_columns,
        catalogues=arguments.catalogue,
        group_by=arguments.group_by,
    )
    cores = thread_count(arguments.threads)
    data, extra_columns = load_training_set(files, arguments.seed, cores, common.note)
    chosen = ("paper", "classifier", "split", "trees", "augment", "folds", "seed")
    options = TrainingOptions.chosen(
        data, extra_columns, **{name: getattr(arguments, name) for name in chosen}
    )
    return data, options, cores
