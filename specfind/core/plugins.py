"""Finding stages and readers by their entry points. The built-in ones are found the same way."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

STAGE_GROUP = "specfind.stages"
READER_GROUP = "specfind.readers"


@cache
def installed(group: str) -> dict[str, EntryPoint]:
    """The entry points of a group, by name."""
    return {
        entry.name: entry for entry in sorted(_every().select(group=group), key=lambda e: e.name)
    }


@cache
def _every() -> Any:
    """Reading them takes as long for one group as for all."""
    return entry_points()


def is_built_in(plugin: Any) -> bool:
    """Whether a stage or a reader is one of specfind's own."""
    return plugin.__module__.startswith("specfind.")
