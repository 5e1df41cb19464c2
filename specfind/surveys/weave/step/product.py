"""The product that WEAVE's APS pipeline expects of SQUEzE."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from specfind import __version__
from specfind.core.spectra import Spectra
from specfind.core.stages import Settings
from specfind.core.tables import blank_table, make_table, stack_tables
from specfind.core.threads import map_chunks
from specfind.io.fits_writing import Hdu
from specfind.io.stored import StoredSpectra, batches_of
from specfind.redrock.stage import RedrockStage
from specfind.squeze.candidates import trial_table
from specfind.squeze.selection import classify
from specfind.squeze.stage import SquezeStage
from specfind.surveys.weave.step.selection import aps_ids

SOLUTIONS = 15
COLUMN_KEYWORDS: dict[str, Settings] = {
    "CNAME": {"TUCD": "meta.id;meta.main"},
    "TARGID": {"TUCD": "meta.id"},
    "TARGCLASS": {"TUCD": "src.class"},
    "SQUEZE_PROB": {"TUCD": "stats.probability", "TDMIN": 0, "TDMAX": 1, "TDISP": "F7.3"},
    "SQUEZE_Z": {"TUCD": "src.redshift", "TDMIN": 0, "TDISP": "F7.3"},
}


@dataclass
class Finds:
    """What was found, per fibre."""

    ids: np.ndarray
    result: np.ndarray  # of the squeze stage
    chosen: np.ndarray
    candidates: np.ndarray  # per trial
    refitted: np.ndarray | None = None  # of the redrock stage
    minima: Any = None  # redrock's own table
    fitted_spectra: tuple[np.ndarray, ...] = ()  # flux, ivar and model of the refitted fibres


def find_quasars(
    searched: Sequence[StoredSpectra],
    joined: StoredSpectra,
    squeze: SquezeStage,
    cut: float,
    redrock: RedrockStage | None,
    scan: Path | None,
) -> Finds:
    """Search the fibres, and refit those that reach the cut. Of separate arms, the surer speaks."""
    batches = (batch for spectra in searched for batch in batches_of(spectra))
    tables, trials = zip(*(pair for it in batches for pair in _search(it, squeze)), strict=True)
    results = np.concatenate(tables).reshape(len(searched), len(joined))
    surest = np.nan_to_num(results["PROB"], nan=-1).argmax(axis=0)
    result = results[surest, np.arange(len(joined))]
    chosen = (result["PROB"] >= cut) & np.isfinite(result["Z"])
    finds = Finds(joined.ids, result, chosen, stack_tables(trials))
    if redrock:
        quasars = joined[chosen]
        refitted, finds.minima = redrock.fit(
            quasars, result[chosen], chosen[chosen], aps_ids(quasars.ids), scan
        )
        fitted = np.isfinite(refitted["Z"])
        finds.fitted_spectra = redrock.fitted_spectra(quasars[fitted], refitted[fitted])
        finds.refitted = blank_table(len(joined), refitted.dtype)
        finds.refitted[chosen] = refitted
    return finds


def _search(spectra: Spectra, squeze: SquezeStage) -> list[tuple[np.ndarray, np.ndarray]]:
    """The SQUEZE and CANDIDATES tables of each chunk of the spectra, from one search."""
    model, search = squeze.model, squeze.model.finder.on_grid(spectra.wave)

    def work(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        some = spectra[rows].with_sound_noise() if squeze.wants_masks else spectra[rows]
        trials = search.find(some)
        candidates = trial_table(trials, some.ids, model.finder, model.classifier)
        return classify(model, search, some, squeze.threshold, trials), candidates

    return map_chunks(work, len(spectra), squeze.threads)


def product_hdus(
    finds: Finds, sources: Sequence[Path], headname: str, settings: Settings
) -> list[Hdu]:
    """The primary HDU, QUASAR_IDS and QUASAR_ALT_CLASS."""
    rows = np.flatnonzero(finds.chosen)
    rows = rows[np.argsort(finds.ids["FIBREID"][rows])]
    ids, z = finds.ids[rows], finds.result["Z"][rows]
    if finds.refitted is not None:  # below its templates' range, ours stands
        z = np.where(np.isfinite(finds.refitted["Z"][rows]), finds.refitted["Z"][rows], z)
    best = make_table(
        CNAME=ids["CNAME"],
        TARGID=ids["TARGID"],
        TARGCLASS=np.full(len(rows), "QSO", "U12"),
        SQUEZE_PROB=finds.result["PROB"][rows],
        SQUEZE_Z=z.astype(np.float32),
    )
    trials = finds.candidates[np.isfinite(finds.candidates["Z_TRY"])]
    trials = trials[np.lexsort((-trials["PROB"], trials["FIBREID"]))]
    places = np.searchsorted(trials["FIBREID"], ids["FIBREID"])[:, None] + np.arange(SOLUTIONS)
    own = places < np.searchsorted(trials["FIBREID"], ids["FIBREID"], "right")[:, None]
    prob, z_try = (
        np.append(trials[name], np.nan)[np.where(own, places, -1)].astype(np.float32)
        for name in ("PROB", "Z_TRY")
    )
    primary = {
        "DATAMVER": "8.00",
        "CS_CODE": "specfind",
        "CS_VER": __version__,
        "CS_NME1": "specfind",
        "CS_MAIL": "",
        **{f"PROV{1001 + index}": ascii(path.name)[1:-1] for index, path in enumerate(sources)},
        "PROV2001": ascii(f"{headname}_APS.fits")[1:-1],
        "DATETIME": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S"),
        **settings,
    }
    others = make_table(CNAME=ids["CNAME"], SQUEZE_PROB=prob, SQUEZE_Z=z_try)
    tables = {"QUASAR_IDS": best, "QUASAR_ALT_CLASS": others}
    return [(None, None, primary), *((name, it, _keywords(it)) for name, it in tables.items())]


def _keywords(table: np.ndarray) -> Settings:
    return {
        f"{key}{number}": value
        for number, name in enumerate(table.dtype.names or (), 1)
        for key, value in {**COLUMN_KEYWORDS[name], "TPROP": 0}.items()
    }
