"""Step 2: from a trial's metrics to the probability that it is a quasar at that redshift."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from specfind.core.errors import ModelError
from specfind.squeze.forest import Forest, Tree

# Table 2 of the paper. A final 5 means "at a wrong redshift".
CLASSES = (1, 3, 4, 30, 35, 45, 305)
PAPER_SPLIT = 2.1
PAPER_THRESHOLD = 0.32
HOPELESS_LOG_ODDS = -6.0  # after the first fifth of the trees, in a model without a screen
SCREENED_LOG_ODDS = -4.5  # about 1% of the trials at this level are right, and far fewer below


@dataclass(frozen=True)
class Classifier:
    """Boosted trees that give log-odds, or random forests that give the seven classes."""

    inputs: tuple[str, ...]  # metrics, then any catalogue columns
    forests: tuple[Forest, ...]  # one; or those below and from `split_z`
    split_z: float | None = None
    bal: Forest | None = None  # boosted log-odds of broad absorption
    calibration: tuple[float, float] | None = None  # slope and intercept, for the log-odds
    exclusive: bool = False  # whether a spectrum's trials all differ in redshift
    screen: Forest | None = None  # a few boosted trees; only the trials that they pass go on

    def __post_init__(self) -> None:
        outputs = {forest.values.shape[1] for forest in self.forests}
        every_forest = [*self.forests, *filter(None, (self.bal, self.screen))]
        if (
            len(self.forests) != (1 if self.split_z is None else 2)
            or outputs not in ({1}, {len(CLASSES)})
            or any(it.values.shape[1] != 1 for it in (self.bal, self.screen) if it)
            or (self.screen and not self.boosted)
            or max(forest.inputs for forest in every_forest) > len(self.inputs)
            or not np.isfinite([self.split_z or 0, *(self.calibration or ())]).all()
        ):
            raise ModelError("its trees do not fit its settings")

    @property
    def boosted(self) -> bool:
        """Whether its trees give log-odds."""
        return self.forests[0].values.shape[1] == 1

    def votes(
        self,
        features: np.ndarray,
        z_try: np.ndarray,
        completed: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> np.ndarray:
        """Log-odds, (trials, 1), or the probability of each class, (trials, 7).

        features: (trials, inputs). With `completed`, they need hold only what the screen reads;
            it is then called for the whole rows of the trials that pass, given their indices.
        z_try: (trials,), which chooses between the forests of a split.
        """
        if self.screen is None:
            return self._votes(features, z_try, HOPELESS_LOG_ODDS if self.boosted else None)
        votes = self.screen(features)
        passed = np.flatnonzero(votes[:, 0] > SCREENED_LOG_ODDS)
        whole = completed(passed) if completed else features[passed]
        votes[passed] = self._votes(whole, z_try[passed], None)
        return votes

    def _votes(self, features: np.ndarray, z_try: np.ndarray, hopeless: float | None) -> np.ndarray:
        if self.split_z is None:
            return self.forests[0](features, hopeless)
        votes = np.empty((len(features), self.forests[0].values.shape[1]))
        high = z_try >= self.split_z
        for forest, side in zip(self.forests, (~high, high), strict=True):
            votes[side] = forest(features[side], hopeless)
        return votes

    def log_odds(self, votes: np.ndarray) -> np.ndarray:
        """The uncalibrated log-odds that each trial is right, (trials,)."""
        if self.boosted:
            return votes[:, 0]
        share = _quasar_share(votes).clip(1e-4, 1 - 1e-4)
        return np.log(share / (1 - share))

    def probabilities(self, votes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The probability that each trial is right; `rows` gives each one's spectrum."""
        if not self.boosted and self.calibration is None:
            return _quasar_share(votes)
        calibration = self.calibration or (1, 0)
        return calibrated(self.log_odds(votes), rows if self.exclusive else None, *calibration)

    def bal_probabilities(self, features: np.ndarray, votes: np.ndarray) -> np.ndarray:
        """The probability of broad absorption, if the trial is right, (trials,)."""
        if not self.boosted:
            return votes[:, CLASSES.index(30)] / np.maximum(_quasar_share(votes), 1e-30)
        if self.bal is None:
            return np.zeros(len(votes))
        return 0.5 + 0.5 * np.tanh(self.bal(features)[:, 0] / 2)


def calibrated(
    log_odds: np.ndarray, rows: np.ndarray | None, slope: float, intercept: float
) -> np.ndarray:
    """Probabilities. With `rows`, at most one trial of a row is right, so its trials compete."""
    odds = np.exp((slope * log_odds + intercept).clip(-80, 80))
    return odds / (1 + (odds if rows is None else np.bincount(rows, odds)[rows]))


def _quasar_share(votes: np.ndarray) -> np.ndarray:
    return (votes[:, CLASSES.index(3)] + votes[:, CLASSES.index(30)]).clip(max=1)


def voting_forest(trees: list[Tree], classes: np.ndarray) -> Forest:
    """A forest that averages its trees' probabilities, given for those classes, over all seven."""
    spread = np.equal.outer(classes, CLASSES) / len(trees)
    if not spread.any(axis=1).all():
        raise ModelError(f"it has classes other than the paper's: {list(map(int, classes))}")
    return Forest.from_trees(tree._replace(value=tree.value @ spread) for tree in trees)
