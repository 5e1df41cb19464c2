"""Truth tables: a survey's catalogues, its pipeline's redshifts, or a user's own."""

from functools import partial
from typing import NamedTuple

import numpy as np

from specfind.core.constants import QUASAR_KINDS, Kind
from specfind.core.errors import InputError
from specfind.core.files import Sources, listed
from specfind.core.identifiers import spectrum_codes
from specfind.core.spectra import Spectra
from specfind.core.tables import blank_table, make_table
from specfind.io.joins import Lookup, identified_tables
from specfind.io.labels import has_labels, label_columns, labels_of

SAME_REDSHIFT = 1e-3


class Match(NamedTuple):
    """The labels of some spectra, and an account of the rows that gave none."""

    labels: np.ndarray  # per spectrum, as labels_of gives them; KIND is UNKNOWN if it has none
    counts: dict[str, int]

    @property
    def known(self) -> np.ndarray:
        return self.labels["KIND"] != Kind.UNKNOWN

    def notes(self) -> list[str]:
        return match_notes(self.counts)


def match_notes(counts: dict[str, int]) -> list[str]:
    """The counts of a `Match`, in words."""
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
    """One or more truth tables, ready to label spectra.

    sources: FITS, ECSV or text tables; or directories or @lists of them.
    group_by: the column whose groups training holds out together; by default the plate's.
    """

    def __init__(self, *sources: Sources, group_by: str | None = None) -> None:
        wanted = {*label_columns(), *filter(None, [group_by])}
        tables = identified_tables(listed(*sources), wanted, has_labels)
        self._lookup = Lookup(tables, wanted, partial(labels_of, group_by=group_by))
        self.paths, self.rows = [table.path for table in tables], self._lookup.rows
        self.name = ", ".join(map(str, self.paths[:3])) + ", ..." * (len(tables) > 3)

    @classmethod
    def read(cls, sources: Sources, group_by: str | None = None) -> Truth:
        """Read one truth table or a list of them."""
        return cls(sources, group_by=group_by)

    @classmethod
    def of(cls, given: Truth | Sources) -> Truth:
        """A Truth from what a caller gave: a Truth, or paths."""
        return given if isinstance(given, Truth) else cls(given)

    def match(self, ids: np.ndarray, once: bool = True, required: bool = True) -> Match:
        """Label the rows of a table that starts with identifiers, such as `Spectra.ids`.

        once: only the first of several rows for one spectrum gets the label.
        required: it is an error if no row matches.
        """
        _, firsts, spectrum = np.unique(spectrum_codes(ids), True, True)
        rows, owners, offered = self._lookup.join(ids.take(firsts))
        if required and not len(owners):
            raise InputError(f"{self.name}: matches none of the {len(firsts):,} spectra")
        rows_each = np.bincount(owners, minlength=len(firsts))
        chosen, conflicting = _choose(offered, owners, len(firsts))
        counts = {
            "unmatched_spectra": int((rows_each == 0).sum()),
            "unmatched_truth": self.rows - int(np.count_nonzero(np.diff(rows, prepend=-1))),
            "insecure": int(((rows_each > 0) & (chosen < 0) & ~conflicting).sum()),
            "duplicate_truth": int((rows_each - 1).clip(0).sum()),
            "conflicting": int(conflicting.sum()),
            "duplicate_spectra": (len(ids) - len(firsts)) * once,
        }
        chosen = chosen[spectrum]
        if once:
            chosen[firsts[spectrum] != np.arange(len(ids))] = -1
        unlabelled = blank_table(1, offered.dtype)
        unlabelled["KIND"] = Kind.UNKNOWN
        labels = (offered if len(offered) else unlabelled).take(chosen)
        labels[chosen < 0] = unlabelled
        return Match(labels, counts)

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


def _choose(offered: np.ndarray, owners: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Which offered label each spectrum takes, or -1; and whether its secure ones disagree."""
    secure = np.flatnonzero(offered["KIND"] != Kind.UNKNOWN)
    chosen, conflicting = np.full(count, -1), np.zeros(count, bool)
    chosen[owners[secure]] = secure
    shared = secure[np.bincount(owners[secure], minlength=count)[owners[secure]] > 1]
    owners, rivals = owners[shared], offered[shared]
    # The highest code wins among rows that agree, so a BAL stays a BAL, and a lens a lens.
    order = np.lexsort((rivals["Z"], rivals["HAS_SOURCE"], rivals["KIND"]))
    chosen[owners[order]] = shared[order]
    conflicting[owners[~_agree(offered[chosen[owners]], rivals)]] = True
    chosen[conflicting] = -1
    return chosen, conflicting


def _agree(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    both_quasars = np.isin(first["KIND"], QUASAR_KINDS) & np.isin(second["KIND"], QUASAR_KINDS)
    close = np.abs(first["Z"] - second["Z"]) <= SAME_REDSHIFT * (1 + first["Z"])
    return (both_quasars | (first["KIND"] == second["KIND"])) & close


def with_pipeline_answers(labels: np.ndarray, spectra: Spectra) -> Spectra:
    """Adds CLASS_GIVEN and Z_GIVEN to the identifiers; blank where the pipeline was not sure."""
    kinds, inverse = np.unique(labels["KIND"], return_inverse=True)
    unsure = Kind.UNKNOWN, Kind.OTHER
    names = np.array(["" if it in unsure else Kind(it).name for it in kinds], "U10")[inverse]
    z = np.where(names == "", np.nan, labels["Z"])
    return spectra.with_columns(make_table(CLASS_GIVEN=names, Z_GIVEN=z))
