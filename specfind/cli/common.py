"""What the subcommands share."""

import argparse
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NoReturn

from specfind.core.errors import ConfigError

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
    """The action's docstring is the help."""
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
        option, nargs="+", action="extend", type=Path, default=[], metavar="FILE",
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
    parser.add_argument(
        "--sky-mask",
        type=Path,
        metavar="FILE",
        help="wavelengths for squeze to ignore, one on each line",
    )
    add_files(parser, "--catalogue", "tables of the catalogue columns that a model takes as inputs")


def add_line_options(parser: Parser) -> None:
    parser.add_argument("--lines", type=Path, metavar="FILE", help="your own table of lines")
    parser.add_argument(
        "--trial-lines", type=names(str.lower), metavar="A,B", help="the lines that a peak may be"
    )


def files_read(arguments: Arguments) -> list[Path]:
    """Those named by options, which an output must not replace."""
    given = vars(arguments)
    single = [given.get(name) for name in ("model", "lens_model", "sky_mask", "lines", "config")]
    several = [given.get(name, []) for name in ("truth", "catalogue", "redshifts", "stacks")]
    return [*filter(None, single), *(path for paths in several for path in paths)]


def checked_output(arguments: Arguments, path: Path) -> None:
    from specfind.batch.destination import Guard
    from specfind.io.inputs import expand_all

    sources = arguments.inputs
    Guard(arguments.overwrite, sources, expand_all(sources), files_read(arguments)).claim(path)


def write_json(arguments: Arguments, content: object) -> None:
    import json

    from specfind.core.files import write_whole

    text = json.dumps(content, indent=1, allow_nan=False) + "\n"
    if str(arguments.json) == "-":
        sys.stdout.write(text)
    else:
        write_whole(arguments.json, text.encode(), arguments.overwrite)


def add_json(parser: Parser) -> None:
    parser.add_argument(
        "--json", nargs="?", const=Path("-"), type=Path, metavar="FILE",
        help="also write JSON to FILE; without FILE, print JSON instead of tables",
    )  # fmt: skip


def check_json(arguments: Arguments) -> None:
    if arguments.json and str(arguments.json) != "-":
        checked_output(arguments, arguments.json)


def report(arguments: Arguments, content: object, lines: Iterable[str]) -> None:
    """As text, as JSON, or both."""
    if arguments.json:
        write_json(arguments, content)
    if str(arguments.json) != "-":
        show(lines)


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
