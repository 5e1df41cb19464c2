"""A user's own lines and trial lines."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from specfind.core.errors import ConfigError, InputError
from specfind.io.user_tables import read_columns, reals
from specfind.squeze.lines import WINDOW_COLUMNS, Line
from specfind.squeze.trials import Recipe
from specfind.squeze.upstream import read_json_lines

NUMBERS = ("WAVE", *WINDOW_COLUMNS)
NAME_COLUMNS = ("LINE", "NAME")


def chosen_recipe(base: Recipe, table: Path | None, trial_lines: Sequence[str] | None) -> Recipe:
    """Give the base recipe a user's table of lines, or trial lines, or both.

    Without `trial_lines`, they are those of the base that the table has.
    """
    lines = base.lines if table is None else _read_lines(table)
    names = {line.name for line in lines}
    trials = tuple(
        dict.fromkeys(trial_lines or (name for name in base.trial_lines if name in names))
    )
    if not trials:
        raise ConfigError(
            f"{table}: has none of the usual trial lines; name some with --trial-lines"
        )
    return replace(base, lines=lines, trial_lines=trials)


def _read_lines(path: Path) -> tuple[Line, ...]:
    if path.suffix.lower() == ".json":
        return read_json_lines(path)
    columns = read_columns(
        path,
        {*NAME_COLUMNS, *NUMBERS},
        lambda names: set(NUMBERS) <= names and not names.isdisjoint(NAME_COLUMNS),
        f"the columns LINE, {', '.join(NUMBERS)}",
    )
    names = next(columns[name] for name in NAME_COLUMNS if name in columns)
    rows = zip(names, *(reals(columns, name, path).tolist() for name in NUMBERS), strict=True)
    try:
        return tuple(Line(str(name).lower(), wave, tuple(ends)) for name, wave, *ends in rows)
    except ConfigError as error:
        raise InputError(f"{path}: {error}") from None
