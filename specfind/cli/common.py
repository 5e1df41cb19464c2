"""What the subcommands share."""

import argparse
import sys
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from specfind.core.errors import ConfigError

if TYPE_CHECKING:
    from specfind.io.outputs import OutputFile
    from specfind.pipeline.viewed_results import Results

Arguments = argparse.Namespace
INPUT_HELP = "a file, a directory, or @list.txt with one of them on each line"


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break when an option is added.
        super().__init__(
            formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **options
        )

    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message} (see `{self.prog} --help`)")


def examples(*commands: str) -> str:
    return "examples:\n" + "\n".join(f"  {command}" for command in commands)


def add_command(
    commands: Any, name: str, action: Callable[[Arguments], int | None], *example_lines: str
) -> Parser:
    """Add a subcommand, whose help is the action's docstring."""
    text = "\n".join(line.strip() for line in (action.__doc__ or "").splitlines()).strip()
    summary = text.partition("\n")[0]
    parser = commands.add_parser(
        name,
        help=summary[:1].lower() + summary[1:-1],
        description=text,
        epilog=examples(*example_lines),
    )
    parser.set_defaults(command=action, refuse=parser.error)
    return parser


def number(kind: type, lowest: float, highest: float) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            if lowest <= kind(text) <= highest:
                return kind(text)
        except ValueError:
            pass
        what = "a whole number" if kind is int else "a number"
        raise argparse.ArgumentTypeError(
            f"must be {what} from {lowest:,} to {highest:,}, not {text!r}"
        )

    return parse


def names(case: Callable[[str], str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        found = list(dict.fromkeys(case(text).replace(",", " ").split()))
        if not found:
            raise argparse.ArgumentTypeError("must name at least one")
        return found

    return parse


def add_overwrite(parser: Parser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")


def add_files(parser: Parser, option: str, help: str, required: bool = False) -> None:
    parser.add_argument(
        option, nargs="+", action="extend", default=[], metavar="FILE",
        required=required, help=help,
    )  # fmt: skip


def add_seed(parser: Parser) -> None:
    parser.add_argument("--seed", type=number(int, 0, 2**30 - 1), default=0, help="(default: 0)")


def add_threads(parser: Parser) -> None:
    parser.add_argument(
        "--threads",
        type=number(int, 1, 4096),
        metavar="N",
        help="cores to use (default: all allowed)",
    )


def add_inputs(parser: Parser) -> None:
    """For every command that reads spectra."""
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help=INPUT_HELP)
    add_threads(parser)
    add_overwrite(parser)


def add_search_options(parser: Parser) -> None:
    """For every command that searches spectra for quasars."""
    add_inputs(parser)
    parser.add_argument("--paper", action="store_true", help="upstream SQUEzE's exact definitions")
    add_sky_mask(parser)
    add_files(parser, "--catalogue", "tables of the catalogue columns that a model takes as inputs")


def add_sky_mask(parser: Parser) -> None:
    parser.add_argument(
        "--sky-mask",
        type=Path,
        metavar="FILE",
        help="wavelengths to ignore, one on each line",
    )


def add_lens_options(parser: Parser) -> None:
    """For every command that searches spectra for lenses."""
    parser.add_argument("--lens-model", type=Path, metavar="FILE", help="from `train gasnet`")
    parser.add_argument(
        "--lens-threshold",
        type=number(float, 0, 1),
        metavar="P",
        help="a lens candidate has P_LENS above this (default: 0.95)",
    )
    add_files(
        parser, "--redshifts", "a pipeline's tables, for gasnet to take classes and redshifts from"
    )


def add_line_options(parser: Parser) -> None:
    parser.add_argument("--lines", type=Path, metavar="FILE", help="your own table of lines")
    parser.add_argument(
        "--trial-lines", type=names(str.lower), metavar="A,B", help="the lines that a peak may be"
    )


def add_output(parser: Parser, help: str | None = None, kind: Any = Path) -> None:
    parser.add_argument("-o", "--output", type=kind, metavar="OUT", required=True, help=help)


def add_results(parser: Parser) -> None:
    """For every command that reads results."""
    parser.add_argument("inputs", nargs="+", metavar="RESULT", help=INPUT_HELP)
    parser.add_argument(
        "--allow-mixed", action="store_true", help="accept results of different models or settings"
    )
    add_overwrite(parser)


def add_only(parser: Parser, purpose: str = "leave out the other kinds") -> None:
    parser.add_argument(
        "--only", type=str.lower, metavar="KIND", help=f"quasars, lenses or a plugin's: {purpose}"
    )


def add_finds_only(parser: Parser) -> None:
    add_only(parser, "keep only the rows of those finds")
    parser.add_argument(
        "--quasars-only", action="store_const", const="quasars", dest="only", help="--only quasars"
    )


def add_spectra(parser: Parser) -> None:
    parser.add_argument(
        "--spectra", nargs="+", action="extend", default=[], metavar="INPUT",
        help=f"where the spectra are, if they have moved: {INPUT_HELP}",
    )  # fmt: skip


def add_radius(parser: Parser) -> None:
    parser.add_argument(
        "--radius", type=float, metavar="ARCSEC",
        help="spectra this close together are of one object (default: 1; with 0, none are)",
    )  # fmt: skip


def add_chosen(parser: Parser, purpose: str) -> None:
    """For the commands that show spectra by name."""
    group = parser.add_mutually_exclusive_group()
    group.add_argument(
        "--id", nargs="+", action="extend", default=[], metavar="NAME",
        help=f"{purpose}: a catalogue's NAME, identifiers joined by -, or one that is enough",
    )  # fmt: skip
    group.add_argument(
        "--list", type=Path, metavar="FILE",
        help="or a table of them, such as a list of disagreements, whose two answers are shown",
    )  # fmt: skip


def figure_path(text: str) -> Path:
    if Path(text).suffix.lower() not in (".png", ".pdf"):
        raise argparse.ArgumentTypeError(f"must end in .png or .pdf, not {text!r}")
    return Path(text)


def on_results(action: Callable[[Arguments, Results], None]) -> Callable[[Arguments], int]:
    """Opens a command's results for it. If their runs had failures, it says so and exits with 1."""

    @wraps(action)
    def run(arguments: Arguments) -> int:
        from specfind.core.positions import RADIUS
        from specfind.pipeline.viewed_results import Results

        given = {name: vars(arguments).get(name) for name in ("spectra", "allow_mixed")}
        places, mixed = given["spectra"] or (), given["allow_mixed"]
        radius = RADIUS if (own := vars(arguments).get("radius")) is None else own
        results = Results(
            arguments.inputs, spectra=places, allow_mixed=mixed, radius=radius, note=complain
        )
        action(arguments, results)
        return 1 if results.failures else 0

    return run


def checked_output(
    arguments: Arguments, command: str, path: Path | None = None, **options: Any
) -> OutputFile:
    """Where the command may write: `path`, or by default its --output."""
    from specfind.io.outputs import OutputFile

    return OutputFile(path or arguments.output, command, arguments.overwrite, **options).checked()


def add_json(parser: Parser) -> None:
    parser.add_argument(
        "--json", nargs="?", const=Path("-"), type=Path, metavar="FILE",
        help="also write JSON to FILE; without FILE, print JSON instead of tables",
    )  # fmt: skip


def reporter(arguments: Arguments, command: str, key: str) -> Callable[[Any, Iterable[str]], None]:
    """What gives a command's answer as JSON, as text, or both; `key` is its JSON's second."""
    import json

    from specfind.io.outputs import starts_like

    is_printed = str(arguments.json) == "-"
    recognises = starts_like(rf'\{{\s*"format_version": \d+,\s*"{key}":')
    to_file = arguments.json and not is_printed
    output = to_file and checked_output(arguments, command, arguments.json, recognises=recognises)

    def report(content: Any, lines: Iterable[str]) -> None:
        text = json.dumps(content, indent=1, allow_nan=False) if arguments.json else ""
        if output:
            output.write(f"{text}\n".encode())
        print(text) if is_printed else show(lines)

    return report


def show(lines: Iterable[str]) -> None:
    for line in lines:
        print(_printable(line))


def note(message: str) -> None:
    print(f"specfind: {_printable(message)}", file=sys.stderr)


def complain(message: str) -> None:
    note(f"error: {message}")


def _printable(text: str) -> str:
    """A file's name or content can neither break the line nor steer the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
