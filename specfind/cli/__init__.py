"""The `specfind` command. Each subcommand is a module, imported when it is chosen.

A module has EXAMPLES, `add_arguments` and `run`, whose docstring is its help.
"""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from specfind import __version__
from specfind.cli.common import Parser, add_command, complain, examples
from specfind.core.errors import ConfigError, ReportedError, SpecfindError

FAILED, WRONG_CALL, INTERRUPTED = 1, 2, 130
COMMANDS = (
    *("run", "catalogue", "candidates", "stages", "evaluate", "merge", "lenses", "inject", "plot"),
    *("inspect", "grades", "train", "convergence", "desi", "priors", "weave", "simulate", "demo"),
)


def make_parser(chosen: str | None = None) -> Parser:
    """The parser of one subcommand; or of none, with all of them listed."""
    parser = Parser(
        prog="specfind",
        description="Find quasars and strong gravitational lenses in optical survey spectra.",
        epilog=examples(
            "specfind demo",
            "specfind run spPlate-1234-56789.fits",
            "specfind evaluate specfind-spPlate-1234-56789.fits --truth spZbest-1234-56789.fits",
            "specfind run --help",
        ),
    )
    parser.add_argument("--version", action="version", version=f"specfind {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in [chosen] if chosen in COMMANDS else COMMANDS:
        module = import_module(f"specfind.cli.{name}")
        own = add_command(commands, str(name), module.run, *module.EXAMPLES)
        if name == chosen:
            module.add_arguments(own)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, and return its exit status."""
    words = sys.argv[1:] if argv is None else list(argv)
    try:
        if not words:
            make_parser().print_help(sys.stderr)
            return WRONG_CALL
        arguments, unknown = make_parser(words[0]).parse_known_args(words)
        if unknown:  # argparse would point to the help of `specfind`, not of the subcommand
            arguments.refuse(f"unrecognized arguments: {' '.join(unknown)}")
        status = arguments.command(arguments) or 0
        sys.stdout.flush()
        return status
    except ReportedError:
        return 0  # mpiexec would merge this rank's status with the first rank's
    except SpecfindError as error:
        complain(str(error))
        return WRONG_CALL if isinstance(error, ConfigError) else FAILED
    except MemoryError:
        complain("out of memory")
        return FAILED
    except BrokenPipeError:  # piped into `head`; keep Python from failing again on exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
