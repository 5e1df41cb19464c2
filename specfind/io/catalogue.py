"""Catalogue columns, such as magnitudes, that a model takes beside the spectra."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from specfind.errors import InputError
from specfind.io.joins import has_key, key_codes, key_for, read_identified
from specfind.io.user_tables import Columns, reals
from specfind.spectra import Spectra
from specfind.tables import columns_of, make_table


class Catalogue:
    """Numeric columns of some tables. An array column PSFMAG gives PSFMAG_0, PSFMAG_1 and so on."""

    def __init__(self, paths: Sequence[Path], names: Sequence[str]) -> None:
        wanted = [*names, *(name.rpartition("_")[0] for name in names)]
        self._tables = []
        for path in paths:
            table = read_identified(path, wanted)
            self._tables.append((path, table, make_table(**_chosen(table, names, path))))
        self._dtype = self._tables[0][2].dtype
        self.names: tuple[str, ...] = self._dtype.names or ()
        if any(values.dtype != self._dtype for _, _, values in self._tables):
            raise InputError(f"{paths[0]}: its array columns differ in length from another table's")

    def values_for(self, ids: np.ndarray) -> np.ndarray:
        """NaN for a spectrum that no table lists. Of duplicate rows, the first counts."""
        columns, found = columns_of(ids), np.full(len(ids), np.nan, self._dtype)
        for path, table, values in reversed(self._tables):
            key = key_for(table, columns, path)
            near = np.flatnonzero(np.isin(table[key[0]], columns[key[0]]) & has_key(table, key))
            theirs, ours = key_codes(
                [table[name][near] for name in key], [ids[name] for name in key]
            )
            rows = np.full(len(theirs) + len(ours), -1)
            rows[theirs[::-1]] = near[::-1]
            listed = rows[ours] >= 0
            found[listed] = values[rows[ours][listed]]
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
