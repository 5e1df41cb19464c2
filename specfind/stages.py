"""The stage contract, and how stages are found."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from numbers import Real
from typing import Any, Protocol, get_args

import numpy as np

from specfind.errors import ConfigError
from specfind.spectra import Spectra
from specfind.tables import columns_of, names_of

STAGE_GROUP = "specfind.stages"
READER_GROUP = "specfind.readers"


class Stage(Protocol):
    """A class registered in `specfind.stages`, made with its options as keywords.

    docs/plugins.md lists what else it may have: `needs`, `settings`, `threads` and so on.
    """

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
    check_options(name, factory, options)
    return factory(**options)


def check_options(name: str, factory: Callable[..., Any], options: Mapping[str, Any]) -> None:
    """A switch or a number must be one: the text "false" would otherwise count as true."""
    signature = inspect.signature(factory)
    try:
        signature.bind_partial(**options)
    except TypeError as error:
        known = ", ".join(signature.parameters)
        raise ConfigError(f"stage '{name}' {error}; its options are {known}") from None
    for key, parameter in signature.parameters.items():
        if isinstance(options.get(key), str):
            declared = {
                type(parameter.default),
                parameter.annotation,
                *get_args(parameter.annotation),
            }
            if declared & {bool, int, float} and str not in declared:
                raise ConfigError(
                    f"stage '{name}' takes no text as {key}, but got {options[key]!r}"
                )


def takes(function: Callable[..., Any], keyword: str) -> bool:
    return keyword in inspect.signature(function).parameters


def run_stage(each: Any, spectra: Spectra, earlier: Mapping[str, np.ndarray]) -> np.ndarray:
    """Gives it the earlier stages' results if it takes them, and checks what it returns."""
    shared = {name: result.view() for name, result in earlier.items()}
    for result in shared.values():
        result.flags.writeable = False
    result = each.run(spectra, **({"earlier": shared} if takes(each.run, "earlier") else {}))
    is_table = isinstance(result, np.ndarray) and result.dtype.names and not result.dtype.hasobject
    if not (is_table and result.shape == (len(spectra),)):
        raise TypeError("run must return a structured array with a row per spectrum")
    for column in columns_of(result).values():
        if column.dtype.kind == "U":
            column.astype("S")  # raises now, and not when every stage's table is being written
    if clash := set(names_of(result)) & set(names_of(spectra.ids)):
        raise TypeError(f"its column {clash.pop()} is an identifier's name")
    return result


def checked_threshold(threshold: float) -> float:
    if not (isinstance(threshold, Real) and 0 <= threshold <= 1):
        raise ConfigError(f"threshold must be from 0 to 1, not {threshold!r}")
    return float(threshold)


def check_spectra(spectra: object) -> None:
    if not isinstance(spectra, Spectra):
        raise ConfigError(f"run takes a specfind.Spectra, not {type(spectra).__name__}")
