"""Whether a spectrum is a star's: bases fitted at rest, and a small network that weighs them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from specfind._ext.continuum import SUMMARY_NAMES
from specfind.core.errors import ModelError
from specfind.core.files import checksum
from specfind.gasnet.recipe import squeezed
from specfind.gasnet.templates import COARSE
from specfind.io.model_archive import SHIPPED, naming, packed, part_of, read_model_file, unpacked
from specfind.matching.flattening import Flattened
from specfind.matching.frame import fit

KIND = "stars"
SHIPPED_STARS = SHIPPED / "stars.npz"
POWERS = [SUMMARY_NAMES.index(f"POWER_{lag}") for lag in (1, 3, 8)]
POWER_FLOOR = 20  # about the noise of a power


@dataclass(frozen=True)
class StarModel:
    """A basis for each family of stars, and a network with one hidden layer."""

    bases: np.ndarray  # (families, coefficients, columns of COARSE)
    hidden: np.ndarray  # (units, features + 1); the last column is the bias
    output: np.ndarray  # (units + 1,)

    def probabilities(self, flat: Flattened) -> np.ndarray:
        """The probability that each spectrum is a star's."""
        return self.weigh(star_features(self.bases, flat))

    def weigh(self, features: np.ndarray) -> np.ndarray:
        """The probabilities, from `star_features`."""
        # Not by BLAS, whose last bits would depend on the size of the batch.
        units = np.einsum("sf,uf->su", features, self.hidden[:, :-1]) + self.hidden[:, -1]
        log_odds = np.einsum("su,u->s", units.clip(0), self.output[:-1]) + self.output[-1]
        return (1 + np.tanh(log_odds / 2)) / 2


def star_features(bases: np.ndarray, flat: Flattened) -> np.ndarray:
    """Each basis's fit, and how much of the spectrum's structure the best of them explains."""
    every = np.arange(len(flat.weight), dtype=np.int32)
    fits = [fit(flat.batch, every, 0 * every, basis) for basis in bases]
    evidence = np.column_stack([own[:, 0] for own in fits])
    best, power = evidence.max(axis=1, keepdims=True), flat.summary[:, POWERS]
    explained = 4 * best / (np.abs(power) + POWER_FLOOR)
    columns = [*fits, evidence - best, best, explained, power - best, flat.summary]
    return squeezed(np.hstack(columns))


def star_model_bytes(model: StarModel) -> bytes:
    """The model as a file's content."""
    return packed(KIND, {}, {KIND: model})


def load_star_model(path: Path) -> tuple[StarModel, str]:
    """Read a model. Returns it with the file's checksum."""
    with naming(path):
        content = read_model_file(path)
        model = part_of(StarModel, KIND, unpacked(KIND, content)[1])
        for basis in model.bases:
            COARSE.check("star", basis)
        features = len(model.bases) * (model.bases.shape[1] + 2) + 1 + 2 * len(POWERS)
        shape = len(model.output) - 1, features + len(SUMMARY_NAMES) + 1
        if model.hidden.shape != shape or not np.isfinite(model.hidden.sum() + model.output.sum()):
            raise ModelError("its network is damaged")
        return model, checksum(content)
