"""Truth tables: the SDSS quasar supersets, spZbest, redrock, or a user's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from specfind.core.constants import QUASAR_KINDS, Kind
from specfind.core.errors import InputError
from specfind.core.spectra import Spectra
from specfind.core.tables import blank_table, columns_of, make_table
from specfind.io.joins import KEY_NAMES, grouped_by_key, read_identified, spectrum_codes
from specfind.io.labels import LABEL_COLUMNS, labels_of
from specfind.io.user_tables import Columns

SAME_REDSHIFT = 1e-3


@dataclass(frozen=True)
class Match:
    """The labels of some spectra, and an account of the rows that gave none."""

    labels: np.ndarray  # per spectrum, as labels_of gives them; KIND is UNKNOWN if it has none
    counts: dict[str, int]

    @property
    def known(self) -> np.ndarray:
        return self.labels["KIND"] != Kind.UNKNOWN

    def notes(self) -> list[str]:
        return match_notes(self.counts)


def match_notes(counts: dict[str, int]) -> list[str]:
    wording = {
        "unmatched_spectra": "spectra with no truth row, left out",
        "unmatched_truth": "truth rows that match no spectrum",
        "insecure": "spectra whose label is missing or not secure, left out",
        "duplicate_truth": "duplicate truth rows",
        "conflicting": "spectra whose duplicate truth rows disagree, left out",
        "duplicate_spectra": "duplicate spectra, counted once",
    }
    return [f"{wording[name]}: {count:,}" for name, count in counts.items() if count]


class Truth:
    """One or more truth tables, ready to label spectra."""

    def __init__(self, tables: Sequence[tuple[Path, Columns]], group_by: str | None = None) -> None:
        labels = [labels_of(table, path, group_by) for path, table in tables]
        starts = np.cumsum([0, *map(len, labels)])
        self._groups = [(index, starts[places[0]]) for index, places in grouped_by_key(tables)]
        self.rows = int(starts[-1])
        unlabelled = blank_table(1, labels[0].dtype)
        unlabelled["KIND"] = Kind.UNKNOWN
        self._labels = np.concatenate([*labels, unlabelled])  # so that row -1 is no label
        self.name = ", ".join(str(path) for path, _ in tables[:3]) + ", ..." * (len(tables) > 3)

    @classmethod
    def read(cls, paths: Sequence[Path], group_by: str | None = None) -> "Truth":
        wanted = [*LABEL_COLUMNS, *filter(None, [group_by])]
        return cls([(path, read_identified(path, wanted)) for path in paths], group_by)

    def match(self, ids: np.ndarray, once: bool = True, required: bool = True) -> Match:
        """With `once`, only the first of several rows for one spectrum gets the label."""
        columns = columns_of(ids)
        _, firsts, spectrum = np.unique(
            spectrum_codes(columns), return_index=True, return_inverse=True
        )
        distinct = {name: columns[name][firsts] for name in KEY_NAMES & set(columns)}
        joined = [index.pairs(distinct) for index, _ in self._groups]
        owners = np.concatenate([spectra for _, spectra in joined])
        if required and not len(owners):
            raise InputError(f"{self.name}: matches none of the {len(firsts):,} spectra")
        offered = np.concatenate(
            [start + rows for (rows, _), (_, start) in zip(joined, self._groups, strict=True)]
        )
        unmatched_truth = self.rows - int(
            (np.diff(offered, prepend=-1) > 0).sum()
        )  # they are sorted
        rows_each = np.bincount(owners, minlength=len(firsts))
        chosen, conflicting = self._choose(offered, owners, len(firsts))
        insecure = int(((rows_each > 0) & (chosen < 0) & ~conflicting).sum())
        chosen = chosen[spectrum]
        if once:
            chosen[firsts[spectrum] != np.arange(len(ids))] = -1
        labels = self._labels.take(chosen)
        counts = {
            "unmatched_spectra": int((rows_each == 0).sum()),
            "unmatched_truth": int(unmatched_truth),
            "insecure": insecure,
            "duplicate_truth": int((rows_each - 1).clip(0).sum()),
            "conflicting": int(conflicting.sum()),
            "duplicate_spectra": (len(ids) - len(firsts)) * once,
        }
        return Match(labels, counts)

    def _choose(
        self, offered: np.ndarray, owners: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each spectrum's row, or -1; and whether its secure rows disagree."""
        secure = self._labels["KIND"][offered] != Kind.UNKNOWN
        offered, owners = offered[secure], owners[secure]
        chosen, conflicting = np.full(count, -1), np.zeros(count, bool)
        chosen[owners] = offered
        shared = np.bincount(owners, minlength=count)[owners] > 1
        offered, owners, rivals = offered[shared], owners[shared], self._labels[offered[shared]]
        # The highest code wins among rows that agree, so a BAL stays a BAL, and a lens a lens.
        order = np.lexsort((rivals["Z"], rivals["HAS_SOURCE"], rivals["KIND"]))
        chosen[owners[order]] = offered[order]
        conflicting[owners[~_agree(self._labels[chosen[owners]], rivals)]] = True
        chosen[conflicting] = -1
        return chosen, conflicting

    def require_labels(self, match: Match) -> None:
        if not match.known.any():
            raise InputError(f"{self.name}: none of the rows that match has a secure label")

    def require_both_classes(self, match: Match) -> None:
        self.require_labels(match)
        quasar = np.isin(match.labels["KIND"][match.known], QUASAR_KINDS)
        if quasar.all() or not quasar.any():
            held = "only quasars" if quasar.all() else "no quasar"
            raise InputError(
                f"{self.name}: holds one class for these spectra ({held}); "
                "both quasars and other objects are needed"
            )


def _agree(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    both_quasars = np.isin(first["KIND"], QUASAR_KINDS) & np.isin(second["KIND"], QUASAR_KINDS)
    close = np.abs(first["Z"] - second["Z"]) <= SAME_REDSHIFT * (1 + first["Z"])
    return (both_quasars | (first["KIND"] == second["KIND"])) & close


def with_pipeline_answers(labels: np.ndarray, spectra: Spectra) -> Spectra:
    """Adds CLASS_GIVEN and Z_GIVEN to the identifiers; blank where the pipeline was not sure."""
    kinds, inverse = np.unique(labels["KIND"], return_inverse=True)
    names = np.array([Kind(kind).name if kind else "" for kind in kinds], "U10")[inverse]
    return spectra.with_columns(make_table(CLASS_GIVEN=names, Z_GIVEN=labels["Z"]))
