"""specfind train and convergence."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from specfind.cli import common
from specfind.cli.common import Arguments

if TYPE_CHECKING:
    from specfind.squeze.training.examples import TrainingSet
    from specfind.squeze.training.trainer import TrainingOptions

LENS_DEFAULTS = {"compact": (1_600_000, 6), "paper": (240_000, 30)}  # spectra and epochs


def add_commands(commands: Any) -> None:
    stages = commands.add_parser(
        "train",
        help="train a model for a stage",
        epilog=common.examples("specfind train squeze plates/ --truth superset.fits -o model.npz"),
    ).add_subparsers(title="stages", metavar="STAGE", required=True)
    parser = common.add_command(
        stages,
        "squeze",
        train_squeze,
        "specfind train squeze plates/ --truth superset.fits -o model.npz",
        "specfind train squeze candidates.fits --truth labels.csv --extra-columns MAG -o model.npz",
        "specfind train squeze plates/ --truth superset.fits --paper -o paper.npz",
    )
    parser.add_argument("-o", "--output", type=Path, metavar="MODEL", required=True)
    _add_shared(parser)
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

    parser = common.add_command(
        commands,
        "convergence",
        convergence,
        "specfind convergence plates/ --truth superset.fits --json convergence.json",
    )
    _add_shared(parser)
    common.add_json(parser)
    parser.set_defaults(folds=0)


def _add_shared(parser: common.Parser) -> None:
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
        help="(default: 400 boosted, or 1,000 in a forest)",
    )
    add(
        "--augment",
        type=common.number(int, 0, 2_000_000),
        metavar="N",
        help="how many varied spectra to make (default: 120 per labelled one, at most 300,000)",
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
    common.checked_output(arguments, arguments.output)
    data, options, cores = _prepare(arguments)

    from specfind.core.files import write_whole
    from specfind.core.progress import progress_bar
    from specfind.report.quasar_scores import headline
    from specfind.squeze.model_file import model_bytes
    from specfind.squeze.training.trainer import train

    with progress_bar("training", options.steps, "step") as progress:
        model = train(data, options, cores, progress)
    write_whole(arguments.output, model_bytes(model), arguments.overwrite)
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
    common.checked_output(arguments, arguments.output)

    from specfind.core.threads import thread_count
    from specfind.gasnet.training.trainer import TrainingOptions
    from specfind.io.truth import Truth
    from specfind.pipeline.lens_training import train_lens_finder
    from specfind.report.lens_scores import headline

    spectra, epochs = LENS_DEFAULTS[arguments.arch]
    model = train_lens_finder(
        arguments.inputs,
        Truth.read(arguments.truth, arguments.group_by),
        arguments.stacks,
        TrainingOptions(
            arguments.arch, arguments.spectra or spectra, arguments.epochs or epochs, arguments.seed
        ),
        arguments.output,
        overwrite=arguments.overwrite,
        cores=thread_count(arguments.threads),
        note=common.note,
    )
    scores = headline(model.card["held_out_scores"])
    common.show(
        ["With mock sources behind held-out galaxies:", *scores, f"Wrote {arguments.output}"]
    )


def convergence(arguments: Arguments) -> None:
    """Score quasar finders trained on more and more of the labelled spectra."""
    common.check_json(arguments)
    data, options, cores = _prepare(arguments)

    from specfind.core.progress import progress_bar
    from specfind.pipeline.evaluate import FORMAT_VERSION
    from specfind.report.quasar_scores import convergence_report
    from specfind.squeze.training import convergence as test

    with progress_bar("training", 2**test.SIZES - 1, "step") as progress:
        steps = test.convergence(data, options, cores, progress)
    content = {"format_version": FORMAT_VERSION, "steps": steps}
    common.report(arguments, content, convergence_report(steps))


def _prepare(arguments: Arguments) -> tuple["TrainingSet", "TrainingOptions", int]:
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
