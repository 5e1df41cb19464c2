"""The lens search's selection function, measured on the user's own galaxies."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np

from specfind.core.columns import Column
from specfind.core.constants import LENS_GAP, SPEED_OF_LIGHT
from specfind.core.spectra import Spectra
from specfind.core.statistics import proportion
from specfind.core.tables import make_table, stack_tables
from specfind.core.threads import even_slices
from specfind.gasnet.columns import LENS
from specfind.gasnet.null_search import mirrored
from specfind.gasnet.selection import GALAXY_THRESHOLD
from specfind.gasnet.stage import GasnetConfig, GasnetStage
from specfind.io.truth import Truth, with_pipeline_answers
from specfind.simulate.sources import source_on_grid

THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999)
GALAXIES_AT_ONCE = 500  # enough to measure the misfit that they share
COLUMNS = (
    Column("FLUX", "f8", "Of the source's [O II], in the input's unit times Angstrom"),
    Column("Z_FROM", "f8", "The lowest source redshift of the cell"),
    Column("Z_TO", "f8", "The highest"),
    Column("N_ADDED", "i8", "Sources added"),
    Column("N_FOUND", "i8", "Those that became candidates at the right redshift"),
    Column("COMPLETENESS", "f8", "N_FOUND over N_ADDED"),
    Column("COMPLETENESS_ERR", "f8", "Half the 68% Wilson interval"),
    Column("THRESHOLD", "f8", "On P_LENS"),
    Column("N_GALAXIES", "i8", "Galaxies that were searched for a source"),
    Column("N_CANDIDATES", "i8", "Candidates in the spectra as they are"),
    Column("N_FALSE", "i8", "Candidates in the negated residuals, which are all false"),
    Column("FALSE_RATE", "f8", "N_FALSE over N_GALAXIES"),
    Column("FALSE_RATE_ERR", "f8", "Half the 68% Wilson interval"),
)


@dataclass(frozen=True)
class Grid:
    """The sources to add.

    fluxes: of [O II], in the input's unit times Angstrom. redshifts: the cells' edges, increasing.
    repeats: how many each galaxy gets at each flux. resolution: the wavelength over a line's FWHM.
    """

    fluxes: Sequence[float]
    redshifts: Sequence[float]
    repeats: int
    resolution: float
    seed: int


@dataclass(frozen=True)
class Counts:
    """What some spectra gave; counts of several files add up."""

    cells: np.ndarray  # (2, fluxes, redshift cells): sources added, and found
    finds: np.ndarray  # (2, thresholds): candidates as observed, and in the negated residuals
    galaxies: int

    def __add__(self, other: Counts) -> Counts:
        return Counts(
            self.cells + other.cells, self.finds + other.finds, self.galaxies + other.galaxies
        )


class Injection:
    """Adds sources to galaxies and searches for them; then searches where none can be.

    redshifts: a pipeline's tables, if the search is to take its classes and redshifts.
    """

    def __init__(self, config: GasnetConfig, grid: Grid, redshifts: Truth | None) -> None:
        self.stage, self.grid, self._redshifts = GasnetStage(config), grid, redshifts
        self.thresholds = np.union1d(THRESHOLDS, self.stage.threshold)
        self._lenient = GasnetStage(replace(config, threshold=self.thresholds[0]))

    def __call__(self, batches: Iterable[Spectra], inputs: np.ndarray, one_file: bool) -> Counts:
        """Count for these batches; `one_file` says that their fibres can be compared."""
        cells = np.zeros((2, len(self.grid.fluxes), len(self.grid.redshifts) - 1), int)
        observed, negated, count = [], [], 0
        for spectra in batches:
            if self._redshifts:
                match = self._redshifts.match(spectra.ids, once=False, required=False)
                spectra = with_pipeline_answers(match.labels, spectra)
            result = self._lenient.run(spectra)
            observed.append((spectra.ids, result))
            rows = np.flatnonzero(result["P_GALAXY"] > GALAXY_THRESHOLD)
            count += len(rows)
            for part in even_slices(len(rows), -(-len(rows) // GALAXIES_AT_ONCE)):
                galaxies, own = spectra[rows[part]].with_sound_noise(), result[rows[part]]
                null = mirrored(galaxies, own["Z_LENS"], self.stage.model.templates)
                negated.append((galaxies.ids, self._lenient.run(null)))
                cells += self._recovered(galaxies, own)
        finds = [self._finds(searches, one_file) for searches in (observed, negated)]
        return Counts(cells, np.array(finds), count)

    def completeness(self, counts: Counts) -> np.ndarray:
        """A table with a row for each flux and cell of redshift."""
        (added, found), edges = counts.cells.reshape(2, -1), np.array(self.grid.redshifts, float)
        flux, cell = np.indices(counts.cells.shape[1:]).reshape(2, -1)
        value, error = _rates(found, added)
        return make_table(
            FLUX=np.array(self.grid.fluxes, float)[flux], Z_FROM=edges[cell], Z_TO=edges[cell + 1],
            N_ADDED=added, N_FOUND=found, COMPLETENESS=value, COMPLETENESS_ERR=error,
        )  # fmt: skip

    def false_finds(self, counts: Counts) -> np.ndarray:
        """A table with a row for each threshold."""
        galaxies = np.full(len(self.thresholds), counts.galaxies)
        value, error = _rates(counts.finds[1], galaxies)
        return make_table(
            THRESHOLD=self.thresholds, N_GALAXIES=galaxies, N_CANDIDATES=counts.finds[0],
            N_FALSE=counts.finds[1], FALSE_RATE=value, FALSE_RATE_ERR=error,
        )  # fmt: skip

    def _recovered(self, galaxies: Spectra, result: np.ndarray) -> np.ndarray:
        grid, edges = self.grid, self.grid.redshifts
        nearest = np.maximum(result["Z_LENS"] + LENS_GAP, edges[0])
        is_lens = result["IS_CANDIDATE"] & (result["P_LENS"] > self.stage.threshold)
        free = (nearest < edges[-1]) & ~is_lens
        hosts, cells = galaxies[free], np.zeros((2, len(grid.fluxes), len(edges) - 1), int)
        # Seeded by the spectra themselves, so that the order of the files does not matter.
        rng = np.random.default_rng([grid.seed, crc32(hosts.flux[:1].tobytes())])
        for _ in range(grid.repeats if len(hosts) else 0):
            z = rng.uniform(nearest[free], edges[-1])
            sources = source_on_grid(hosts.wave, z, grid.resolution, rng)
            for row, flux in enumerate(grid.fluxes):
                lensed = Spectra(
                    hosts.wave, (hosts.flux + flux * sources).astype(hosts.flux.dtype), hosts.ivar,
                    hosts.ids, hosts.flags, hosts.first, hosts.last, hosts.instrument,
                )  # fmt: skip
                found = self.stage.run(lensed)
                apart = SPEED_OF_LIGHT * np.abs(found["Z_SOURCE"] - z) / (1 + z)
                right = found["IS_CANDIDATE"] & (apart < LENS.same_velocity)
                cells[:, row] += [np.histogram(it, edges)[0] for it in (z, z[right])]
        return cells

    def _finds(self, searches: list[tuple[np.ndarray, np.ndarray]], one_file: bool) -> np.ndarray:
        if not searches:
            return np.zeros(len(self.thresholds), int)
        ids, result = (stack_tables(tables) for tables in zip(*searches, strict=True))
        result = self._lenient.review(ids, result) if one_file else result
        return (result["P_LENS"][result["IS_CANDIDATE"], None] > self.thresholds).sum(axis=0)


def _rates(hits: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Shares and their errors, which are NaN where the total is 0."""
    rates = [proportion(*pair) for pair in zip(hits.tolist(), totals.tolist(), strict=True)]
    return np.array([[it[name] for it in rates] for name in ("value", "error")], float)
