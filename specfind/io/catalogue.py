"""Catalogue columns, such as magnitudes, that a model takes beside the spectra."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from specfind.core.errors import ConfigError, InputError
from specfind.core.spectra import Spectra, unchanged
from specfind.core.tables import columns_of, make_table
from specfind.io.joins import grouped_by_key, read_identified
from specfind.io.user_tables import Columns, reals


class Catalogue:
    """Numeric columns of some tables. An array column PSFMAG gives PSFMAG_0, PSFMAG_1 and so on."""

    def __init__(self, paths: Sequence[Path], names: Sequence[str]) -> None:
        wanted = [*names, *(name.rpartition("_")[0] for name in names)]
        tables = [(path, read_identified(path, wanted)) for path in paths]
        values = [make_table(**_chosen(table, names, path)) for path, table in tables]
        self._dtype = values[0].dtype
        self.names: tuple[str, ...] = self._dtype.names or ()
        if any(each.dtype != self._dtype for each in values):
            raise InputError(f"{paths[0]}: its array columns differ in length from another table's")
        self._groups = [
            (index, np.concatenate([values[at] for at in places]))
            for index, places in grouped_by_key(tables)
        ]

    def values_for(self, ids: np.ndarray) -> np.ndarray:
        """NaN for a spectrum that no table lists. Of duplicate rows, the first counts."""
        found = np.full(len(ids), np.nan, self._dtype)
        for index, values in reversed(self._groups):
            rows, spectra = index.pairs(columns_of(ids))
            found[spectra[::-1]] = values[rows[::-1]]
        return found

    def attached_to(self, spectra: Spectra) -> Spectra:
        return spectra.with_columns(self.values_for(spectra.ids))


def _chosen(table: Columns, names: Sequence[str], path: Path) -> Columns:
    chosen = {}
    for name in names:
        stem, _, index = name.rpartition("_")
        if name in table:
            values = reals(table, name, path)
        elif stem in table and index.isdecimal() and table[stem].shape[1:2] > (int(index),):
            values = reals(table, stem, path)[:, int(index)]
        else:
            raise InputError(f"{path}: has no column {name}")
        if values.ndim == 1:
            chosen[name] = values
        else:
            chosen |= {
                f"{name}_{i}": part for i, part in enumerate(values.reshape(len(values), -1).T)
            }
    return chosen


def catalogue_joiner(paths: Sequence[Path], columns: Sequence[str]) -> Callable[[Spectra], Spectra]:
    """What gives spectra the catalogue columns that a model needs."""
    if bool(paths) != bool(columns):
        raise ConfigError(
            f"the model needs {', '.join(columns)}; name a table of them with --catalogue"
            if columns
            else "--catalogue is not needed: the model takes no catalogue columns"
        )
    return Catalogue(paths, columns).attached_to if paths else unchanged
