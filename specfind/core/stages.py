"""The stage contract: what a stage declares, and how it is made and run."""

import inspect
import json
from annotationlib import Format
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, Protocol, get_args

import numpy as np

from specfind.core.columns import dtype_of
from specfind.core.constants import RIGHT_VELOCITY
from specfind.core.errors import ConfigError
from specfind.core.plugins import STAGE_GROUP, installed
from specfind.core.spectra import Spectra, SpectraList
from specfind.core.tables import columns_of, names_of, stack_tables

Settings = dict[str, Any]  # FITS keywords


class Stage(Protocol):
    """A class registered in `specfind.stages`, made with its options.

    docs/plugins.md lists what else it may declare: its `Config`, `columns`, `decision` and so on.
    """

    def run(self, spectra: Spectra) -> np.ndarray:
        """A structured array with a row per spectrum. Opens no file and prints nothing."""


@dataclass(frozen=True)
class Decision:
    """What a stage looks for, and which of its columns say what it found.

    name, plural: one find and several, as in "quasar" and "quasars".
    column: the boolean column that marks a find.
    probability, redshift: those columns of a find.
    classes: the classes of a truth table for which a find is right.
    tie_breaker: a column that ranks finds of equal probability, highest first.
    same_velocity: in km/s; two redshifts agree if they are closer than this.
    """

    name: str
    plural: str
    column: str
    probability: str
    redshift: str
    classes: tuple[str, ...] = ()
    tie_breaker: str | None = None
    same_velocity: float = RIGHT_VELOCITY

    def ranked(self, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """These rows of the stage's table, best first."""
        columns = filter(None, (self.tie_breaker, self.probability))
        return rows[np.lexsort([-table[column][rows] for column in columns])]


def option(default: Any, keyword: str | None) -> Any:
    """A field of a `Config` that is recorded under this FITS keyword; None if it changes no row."""
    return field(default=default, metadata={"keyword": keyword})


def stage(name: str, **options: Any) -> Stage:
    """Make the installed stage of that name, such as "squeze" or "gasnet", with its options.

    Its model is loaded once, so keep the stage and call `run` on each batch of spectra.
    """
    factory = stage_class(name)
    check_options(name, options)
    return factory(factory.Config(**options)) if hasattr(factory, "Config") else factory(**options)


def stage_class(name: str) -> Any:
    """The class of the installed stage of that name."""
    entries = installed(STAGE_GROUP)
    if name not in entries:
        raise ConfigError(f"no stage named '{name}'; installed: {', '.join(entries)}")
    return entries[name].load()


def stage_declaration(table: str, name: str) -> Any:
    """What the stage that writes a table declares; None if it does not, or does not load here."""
    with suppress(Exception):
        entry = next(it for own, it in installed(STAGE_GROUP).items() if own.upper() == table)
        return getattr(entry.load(), name)
    return None


def options_of(name: str) -> inspect.Signature:
    """The options that a stage takes."""
    factory = stage_class(name)
    return _signature(getattr(factory, "Config", factory))


def check_options(name: str, options: Mapping[str, Any]) -> None:
    """Refuse unknown options, and text for a switch or a number: "false" would count as true."""
    signature = options_of(name)
    try:
        signature.bind_partial(**options)
    except TypeError as error:
        known = ", ".join(signature.parameters)
        raise ConfigError(f"stage '{name}' {error}; its options are {known}") from None
    for key, parameter in signature.parameters.items():
        types = {type(parameter.default), parameter.annotation, *get_args(parameter.annotation)}
        if isinstance(options.get(key), str) and types & {bool, int, float} and str not in types:
            raise ConfigError(f"stage '{name}' takes no text as {key}, but got {options[key]!r}")


def settings_of(made: Any, options: Mapping[str, Any]) -> Settings:
    """The keywords that record a stage's set-up: its `settings`, and the rest of its config."""
    settings = dict(made.settings()) if hasattr(made, "settings") else {}
    if not hasattr(made, "Config"):
        return settings or {"OPTIONS": json.dumps(options, sort_keys=True, default=str)}
    config = made.Config(**options)
    for each in fields(config):
        keyword, value = each.metadata.get("keyword", each.name.upper()), getattr(config, each.name)
        if keyword and value is not None:
            plain = isinstance(value, int | float)
            settings.setdefault(keyword, value if plain else ascii(str(value))[1:-1])
    return settings


def run_stage(
    made: Any, spectra: Spectra | SpectraList, earlier: Mapping[str, np.ndarray]
) -> np.ndarray:
    """Run a stage, with the earlier stages' results if it takes them, and check its table."""
    if isinstance(spectra, SpectraList) and not getattr(made, "takes_several_grids", False):
        stops = np.cumsum([len(batch) for batch in spectra.batches])
        return stack_tables(
            [
                run_stage(
                    made,
                    batch,
                    {name: it[stop - len(batch) : stop] for name, it in earlier.items()},
                )
                for batch, stop in zip(spectra.batches, stops, strict=True)
            ]
        )
    shared = {name: result.view() for name, result in earlier.items()}
    for result in shared.values():
        result.flags.writeable = False
    result = made.run(spectra, **({"earlier": shared} if _takes(made.run, "earlier") else {}))
    is_table = isinstance(result, np.ndarray) and result.dtype.names and not result.dtype.hasobject
    if not (is_table and result.shape == (len(spectra),)):
        raise TypeError("run must return a structured array with a row per spectrum")
    if hasattr(made, "columns") and result.dtype != dtype_of(made.columns):
        raise TypeError("run must return the columns that the stage declares")
    for column in columns_of(result).values():
        if column.dtype.kind == "U":
            column.astype("S")  # raises now, and not when every stage's table is being written
    if clash := set(names_of(result)) & set(names_of(spectra.ids)):
        raise TypeError(f"its column {clash.pop()} is an identifier's name")
    return result


def review_stage(made: Any, ids: np.ndarray, result: np.ndarray) -> np.ndarray:
    """A stage's result for all the rows of one file, after its `review` if it has one."""
    if not hasattr(made, "review"):
        return result
    reviewed = made.review(ids, result)
    if (getattr(reviewed, "dtype", None), np.shape(reviewed)) != (result.dtype, result.shape):
        raise TypeError("review must return a table like the one that it is given")
    return reviewed


def check_kind(kind: str, decisions: Mapping[str, Decision]) -> None:
    """Refuse a kind of finds, such as "quasars", that none of these stages looks for."""
    if kind not in (kinds := [decision.plural for decision in decisions.values()]):
        sought = f", only for {' and '.join(kinds)}" if kinds else ""
        raise ConfigError(f"none of the stages searched for {kind}{sought}")


def checked_threshold(threshold: float) -> float:
    """A probability, as a float."""
    if not (isinstance(threshold, Real) and 0 <= threshold <= 1):
        raise ConfigError(f"threshold must be from 0 to 1, not {threshold!r}")
    return float(threshold)


def _takes(function: Callable[..., Any], keyword: str) -> bool:
    return keyword in _signature(function).parameters


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    """A plugin's annotations may name what it imports only for a type checker."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)
