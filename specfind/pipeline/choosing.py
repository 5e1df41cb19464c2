"""Which spectra a figure or a page shows when they are asked for by name, and as what."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from specfind.core.errors import ConfigError
from specfind.core.files import Sources
from specfind.pipeline.lists import read_list
from specfind.pipeline.viewed_results import Results
from specfind.report.answers import Answer
from specfind.report.views import View

Names = Sequence[str | int] | str | int
WORTH_A_LOOK = 0.1  # the probability from which a galaxy is shown as what a stage suspects


class Shown(NamedTuple):
    """A row of a stage's table."""

    view: View
    row: int
    answers: tuple[Answer, ...] = ()  # to show in place of the stage's own find; ours is first
    other: Answer | None = None  # to show beside that find


def chosen(
    results: Results, names: Names = (), listed: Sources | None = None, only: str | None = None
) -> list[Shown]:
    """The spectra with these names, or those of a list; with `only`, all as that kind of find."""
    if listed and np.size(names):
        raise ConfigError("give names or a list, not both")
    tables = results.by_view(only)
    if not listed:
        picks = [_most_telling(tables, rows) for rows in results.rows_called(names)]
        ours = results.answers([row for _, row in picks])
        return [_unopposed(tables, *it, own, only) for it, own in zip(picks, ours, strict=True)]
    entries = read_list(listed, results.product.first_table, results.name)
    entries = [it for it in entries if not only or it.search in ("", only)]
    by_kind = {view.decision.plural: view for view in tables}
    shown = []
    for it, own in zip(entries, results.answers([it.row for it in entries]), strict=True):
        view = by_kind.get(it.search) or (_judge(tables) if it.other else None)
        if view is None:
            view, _ = _most_telling(tables, np.array([it.row]))
        if it.other and view.decision.classes:
            shown.append(Shown(view, it.row, (own, it.other)))
        else:
            shown.append(_unopposed(tables, view, it.row, own, only or it.search, it.other))
    return shown


def _unopposed(
    tables: dict[View, np.ndarray],
    view: View,
    row: int,
    ours: Answer,
    kind: str | None,
    other: Answer | None = None,
) -> Shown:
    """Unless a kind is asked for, a star or a plain galaxy is shown as just that."""
    found, it = tables[view][row], view.decision
    is_plain = ours.name == "STAR" or (
        ours.name == "GALAXY" and found[it.probability] < WORTH_A_LOOK
    )
    if is_plain and not (kind or other or found[it.column]):
        return Shown(_judge(tables) or view, row, (ours,))
    return Shown(view, row, (), other)


def _judge(tables: dict[View, np.ndarray]) -> View | None:
    """The first stage whose finds are a class, since its grades can settle what an object is."""
    return next((view for view in tables if view.decision.classes), None)


def _most_telling(tables: dict[View, np.ndarray], rows: np.ndarray) -> tuple[View, int]:
    """The stage that selected the spectrum, or else can say something of it; and its best row."""

    def merit(choice: tuple[View, int]) -> tuple[Any, ...]:
        view, row = choice[0], tables[choice[0]][choice[1]]
        if row[view.decision.column]:
            return 0, view.rank
        return 1 if view.words_otherwise(row) else 2, view.rank == 0

    best = ((view, int(view.decision.ranked(it, rows)[0])) for view, it in tables.items())
    return min(best, key=merit)
