"""The stage contract, and how stages are found."""

import inspect
from collections.abc import Sequence
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Protocol

import numpy as np

from specfind.errors import ConfigError
from specfind.spectra import Spectra

STAGE_GROUP = "specfind.stages"
READER_GROUP = "specfind.readers"


class Stage(Protocol):
    """A class registered in `specfind.stages`, made with `threads` and its options as keywords."""

    #: False if the survey's pixel masks should be left out of `ivar`.
    wants_masks: bool
    #: Columns that it needs in `Spectra.ids`, which `--catalogue` supplies.
    catalogue_columns: Sequence[str]

    def settings(self) -> dict[str, str | float | bool]:
        """Whatever decides the results, as FITS header keywords."""

    def run(self, spectra: Spectra) -> np.ndarray:
        """A structured array with a row per spectrum. Opens no file and prints nothing."""


@cache
def installed(group: str) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in sorted(entry_points(group=group), key=lambda e: e.name)}


def stage(name: str, **options: Any) -> Any:
    """The installed stage of that name, set up with its options."""
    entries = installed(STAGE_GROUP)
    if name not in entries:
        raise ConfigError(f"no stage named '{name}'; installed: {', '.join(entries)}")
    factory = entries[name].load()
    signature = inspect.signature(factory)
    try:
        signature.bind(**options)
    except TypeError as error:
        known = ", ".join(signature.parameters)
        raise ConfigError(f"stage '{name}' {error}; its options are {known}") from None
    return factory(**options)


def checked_threshold(threshold: float) -> float:
    if not 0 <= threshold <= 1:
        raise ConfigError(f"threshold must be from 0 to 1, not {threshold}")
    return float(threshold)


def check_spectra(spectra: object) -> None:
    if not isinstance(spectra, Spectra):
        raise ConfigError(f"run takes a specfind.Spectra, not {type(spectra).__name__}")
