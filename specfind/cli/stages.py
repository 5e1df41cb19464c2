"""specfind stages."""

from specfind.cli import common
from specfind.cli.common import Arguments, Parser
from specfind.core.errors import first_line

EXAMPLES = ("specfind stages",)


def add_arguments(parser: Parser) -> None:
    """It has none."""


def run(arguments: Arguments) -> None:
    """List the installed stages and readers."""
    from specfind.core.plugins import READER_GROUP, STAGE_GROUP, installed

    for title, group in (("stages", STAGE_GROUP), ("readers", READER_GROUP)):
        print(f"{title}:")
        for name, entry in installed(group).items():
            try:
                purpose = (entry.load().__doc__ or "").strip().partition("\n")[0]
            except Exception as error:  # whatever a plugin does wrong, the others are still listed
                purpose = f"BROKEN: {first_line(error)}"
            package = f"{entry.dist.name} {entry.dist.version}" if entry.dist else ""
            common.show([f"  {name:<18} {package:<16} {purpose}"])
