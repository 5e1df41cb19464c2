"""What a search is told to do, and what it finds."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from specfind.core.errors import ConfigError
from specfind.squeze.lines import MAX_LINES, Line
from specfind.squeze.templates import FRAMES

MIN_REDSHIFT = 0.005  # nearer than this, broad lines are a star's or a supernova's


@dataclass(frozen=True)
class Recipe:
    """The settings of a search; a model is tied to those that it was trained with."""

    paper: bool
    lines: tuple[Line, ...]
    trial_lines: tuple[str, ...]
    paper_width: float = 70.0  # pixels
    paper_significance: float = 6.0
    version: int = max(FRAMES)  # of the default search; models of format 1 have version 1

    def __post_init__(self) -> None:
        names = [line.name for line in self.lines]
        if not 0 < len(set(names)) == len(names) <= MAX_LINES:
            raise ConfigError(f"a line table holds 1 to {MAX_LINES} lines, each named once")
        unknown = [name for name in self.trial_lines if name not in names]
        if unknown or not self.trial_lines:
            raise ConfigError(
                f"no line '{', '.join(unknown)}' to try; the line table has {', '.join(names)}"
            )
        if not (1 <= self.paper_width <= 10_000 and abs(self.paper_significance) < 1e30):
            raise ConfigError("the peak width must be 1 to 10,000 pixels, the significance finite")
        if self.version not in FRAMES:
            raise ConfigError(f"there is no version {self.version} of the search")

    @property
    def min_redshift(self) -> float:
        """The lowest redshift that a trial may have."""
        return MIN_REDSHIFT if self.version > 1 else 0.0

    @property
    def trial_waves(self) -> np.ndarray:
        """The rest wavelengths of the trial lines, in Angstrom."""
        waves = {line.name: line.wave for line in self.lines}
        return np.array([waves[name] for name in self.trial_lines])


@dataclass
class Trials:
    """The trial redshifts of a batch, sorted by spectrum."""

    flags: np.ndarray  # per spectrum
    snr: np.ndarray  # per spectrum, for 69 km/s; the rest are per trial
    rows: np.ndarray
    z_try: np.ndarray  # from the peak
    z: np.ndarray  # the search's best estimate
    lines: np.ndarray  # indices into Recipe.trial_lines
    metrics: np.ndarray  # (trials, metrics), float32
    completed: np.ndarray  # whether all its metrics have been measured yet


class Refined(NamedTuple):
    """The final redshift of each chosen trial."""

    z: np.ndarray
    error: np.ndarray  # km/s
    flags: np.ndarray
