"""specfind convergence."""

from specfind.cli import common
from specfind.cli.common import Arguments, Parser
from specfind.cli.train import add_squeze_options, prepare_squeze

EXAMPLES = ("specfind convergence plates/ --truth superset.fits --json convergence.json",)


def add_arguments(parser: Parser) -> None:
    add_squeze_options(parser)
    common.add_json(parser)
    parser.set_defaults(folds=0)


def run(arguments: Arguments) -> None:
    """Score quasar finders trained on more and more of the labelled spectra."""
    report = common.reporter(arguments, "convergence", "steps")
    data, options, cores = prepare_squeze(arguments)

    from specfind.core.progress import progress_bar
    from specfind.pipeline.evaluate import FORMAT_VERSION
    from specfind.report.quasar_scores import convergence_report
    from specfind.squeze.training import convergence as test

    with progress_bar("training", 2**test.SIZES - 1, "step") as progress:
        steps = test.convergence(data, options, cores, progress)
    report({"format_version": FORMAT_VERSION, "steps": steps}, convergence_report(steps))
