"""Labelled trial redshifts to train on, from spectra or from saved candidates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from specfind.core.constants import Kind
from specfind.core.errors import InputError
from specfind.core.progress import Advance
from specfind.core.spectra import Spectra
from specfind.core.statistics import velocity_offset
from specfind.core.tables import names_of
from specfind.core.threads import CHUNK_ROWS
from specfind.simulate.augment import Augmenter
from specfind.simulate.library import Library
from specfind.squeze.labels import right_find
from specfind.squeze.model import Finder, gather_inputs
from specfind.squeze.training.template_fitting import learn_templates
from specfind.squeze.trials import Recipe

TEMPLATE_QUASARS = 8000
AUGMENT_BATCH = 1000
FARTHEST_DRAG = 9000.0  # km/s


@dataclass(frozen=True)
class Examples:
    """Some spectra's labels, and their trials with the classifier's inputs."""

    labels: np.ndarray  # per spectrum, with KIND and Z; the rest are per trial
    rows: np.ndarray
    z_try: np.ndarray
    z: np.ndarray
    features: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Examples]) -> Examples:
        """All the parts' spectra and trials, in order."""
        starts = np.cumsum([0, *(len(part.labels) for part in parts[:-1])])
        return cls(
            np.concatenate([part.labels[["KIND", "Z"]].astype(_LABEL) for part in parts]),
            np.concatenate([part.rows + start for part, start in zip(parts, starts, strict=True)]),
            np.concatenate([part.z_try for part in parts]),
            np.concatenate([part.z for part in parts]),
            np.concatenate([part.features for part in parts]),
        )

    def __getitem__(self, trials: np.ndarray) -> Examples:
        """The same spectra, with only some of the trials."""
        parts = (self.rows, self.z_try, self.z, self.features)
        return Examples(self.labels, *(part[trials] for part in parts))

    def right(self, paper: bool = False) -> np.ndarray:
        """Whether each trial is a quasar's, and leads to its redshift."""
        kind, z_true = self.truth
        right = right_find(self.z, kind, z_true, paper)
        if paper:
            return right
        # Troughs drag a trial to the red, and refinement brings it back if it has no better one.
        offset = velocity_offset(self.z, z_true)
        dragged = (kind == Kind.BAL_QUASAR) & (offset > 0) & (offset < FARTHEST_DRAG)
        return right | dragged & ~np.isin(self.rows, self.rows[right])

    @property
    def truth(self) -> tuple[np.ndarray, np.ndarray]:
        """Each trial's kind of object and true redshift."""
        return self.labels["KIND"][self.rows], self.labels["Z"][self.rows]


_LABEL = np.dtype([("KIND", "i4"), ("Z", "f8")])


class LabelledSpectra:
    """Batches of spectra, and a table of KIND, Z and GROUP with a row for each spectrum."""

    def __init__(
        self, batches: list[Spectra], labels: np.ndarray, recipe: Recipe, seed: int
    ) -> None:
        self.labels, self.recipe = labels, recipe
        self._batches, self._seed = batches, seed

    def finder(self, chosen: np.ndarray, rng: np.random.Generator) -> Finder:
        """Step 1, with templates learned from the chosen spectra alone."""
        if self.recipe.paper:
            return Finder(self.recipe)
        real = self._real.only(chosen)
        count = min(TEMPLATE_QUASARS, 400 + 5 * len(real.kind))
        return Finder(self.recipe, learn_templates(real, self.recipe, Augmenter(real), count, rng))

    def examples(self, chosen: np.ndarray, finder: Finder, inputs: tuple[str, ...]) -> Examples:
        """The trials of the spectra for which `chosen` is true."""
        parts, start = [], 0
        for batch in self._batches:
            rows = np.flatnonzero(chosen[start : start + len(batch)])
            for at in range(0, len(rows), CHUNK_ROWS):
                chunk = rows[at : at + CHUNK_ROWS]
                parts.append(_search(batch[chunk], self.labels[start + chunk], finder, inputs))
            start += len(batch)
        return Examples.joined(parts)

    def varied_examples(
        self,
        chosen: np.ndarray,
        finder: Finder,
        count: int,
        rng: np.random.Generator,
        progress: Advance,
    ) -> Iterator[Examples]:
        """The trials of `count` new spectra, made from the chosen ones a batch at a time."""
        augment = Augmenter(self._real.only(chosen))
        for done in range(0, count, AUGMENT_BATCH):
            spectra, labels = augment(min(AUGMENT_BATCH, count - done), rng)
            yield _search(spectra, labels, finder, tuple(finder.metric_names))
            progress(len(spectra))

    @cached_property
    def _real(self) -> Library:
        return Library.of(self._batches, self.labels["KIND"], self.labels["Z"])


class LabelledCandidates:
    """A CANDIDATES table sorted by `rows`, which says whose trial each row is."""

    def __init__(
        self, table: np.ndarray, rows: np.ndarray, labels: np.ndarray, finder: Finder
    ) -> None:
        self.labels, self.recipe = labels, finder.recipe
        self._table, self._rows, self._finder = table, rows, finder

    def finder(self, chosen: np.ndarray, rng: np.random.Generator) -> Finder:
        """Step 1, as it made the candidates."""
        return self._finder

    def examples(self, chosen: np.ndarray, finder: Finder, inputs: tuple[str, ...]) -> Examples:
        """The trials of the spectra for which `chosen` is true."""
        missing = [name for name in inputs if name not in names_of(self._table)]
        if missing:
            raise InputError(f"the candidates lack the column {missing[0]}; is --lines right?")
        kept = chosen[self._rows] & np.isfinite(self._table["Z_TRY"])
        table, rows = self._table[kept], (np.cumsum(chosen) - 1)[self._rows[kept]]
        features = np.column_stack([table[name].astype(np.float32) for name in inputs])
        z = table["Z_TRY" if self.recipe.paper else "Z_MATCH"]
        return Examples(self.labels[chosen], rows, table["Z_TRY"], z, features)


TrainingSet = LabelledSpectra | LabelledCandidates


def _search(
    spectra: Spectra, labels: np.ndarray, finder: Finder, inputs: tuple[str, ...]
) -> Examples:
    trials = finder.on_grid(spectra.wave).find(spectra)
    features = gather_inputs(inputs, finder.metric_names, trials, spectra.ids)
    return Examples(labels, trials.rows, trials.z_try, trials.z, features)
