"""Catalogue columns, such as magnitudes, that a model takes beside the spectra."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from specfind.core.errors import ConfigError, InputError
from specfind.core.files import Sources
from specfind.core.spectra import Spectra
from specfind.core.tables import make_table
from specfind.io.joins import Lookup, identified_tables
from specfind.io.user_tables import Columns, reals


class Catalogue:
    """Numeric columns of some tables. An array column PSFMAG gives PSFMAG_0, PSFMAG_1 and so on."""

    def __init__(self, sources: Sources, names: Sequence[str]) -> None:
        stems = [name.rpartition("_")[0] for name in names]
        wanted = {*names, *stems}
        tables = identified_tables(sources, wanted, lambda has: names[0] in has or stems[0] in has)
        self._lookup = Lookup(tables, wanted, partial(_chosen, names))
        self.paths = [table.path for table in tables]
        self.names: tuple[str, ...] = self._lookup.dtype.names or ()

    def values_for(self, ids: np.ndarray) -> np.ndarray:
        """The columns for these spectra; NaN where no table lists one. Of duplicates, the first."""
        found = np.full(len(ids), np.nan, self._lookup.dtype)
        _, spectra, values = self._lookup.join(ids)
        found[spectra[::-1]] = values[::-1]
        return found

    def attached_to(self, spectra: Spectra) -> Spectra:
        return spectra.with_columns(self.values_for(spectra.ids))


def _chosen(names: Sequence[str], table: Columns, path: Path) -> np.ndarray:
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
    return make_table(**chosen)


def catalogue_for(sources: Sources, columns: Sequence[str]) -> Catalogue | None:
    """The catalogue of the columns that a model needs, if it needs any."""
    if bool(sources) != bool(columns):
        raise ConfigError(
            f"the model needs {', '.join(columns)}; name a table of them with --catalogue"
            if columns
            else "--catalogue is not needed: the model takes no catalogue columns"
        )
    return Catalogue(sources, columns) if columns else None
