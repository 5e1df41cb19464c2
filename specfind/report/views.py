"""How a stage's finds are put into words, drawn and scored, from its `Decision` alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from specfind.core.flags import Flag
from specfind.core.identifiers import row_names
from specfind.core.spectra import Spectra
from specfind.core.stages import Decision, Settings
from specfind.core.statistics import proportion, velocity_offset
from specfind.io.labels import CLASS_NAMES
from specfind.report.text import Scores, percent, table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from specfind.report.answers import Answer

# From a batch of one, its row, and what someone else says that it is.
Draw = Callable[[Spectra, np.ndarray, "Answer | None"], "Figure"]
THRESHOLDS = [step / 10 for step in range(1, 10)]
SUREST = 0.999  # no stage's probability means more than this


class Expected(NamedTuple):
    """What the truth says of a stage's rows."""

    judged: np.ndarray  # which rows it can judge; the others are for these only
    real: np.ndarray
    z: np.ndarray


class Claim(NamedTuple):
    """A class that a stage can give, with a value for each of its rows or one for all."""

    name: str  # QSO, GALAXY or STAR
    probability: np.ndarray
    z: np.ndarray | float
    z_error: np.ndarray | float = np.nan


@dataclass(frozen=True)
class View:
    """Serves any stage that declares a decision. Our own stages have richer subclasses."""

    table: str  # EXTNAME
    decision: Decision

    rank: ClassVar = 2  # a spectrum that two stages select is shown as the lower's
    colour: ClassVar = "#009E73"
    shape: ClassVar = "s"
    page_columns: ClassVar[tuple[str, ...]] = ()

    @property
    def lines(self) -> str:
        """The set of markers that belongs at the redshift of a find."""
        return "quasar" if "QSO" in self.decision.classes else "galaxy"

    @property
    def counted_as(self) -> tuple[str, str]:
        """What a summary calls one find, and several."""
        return self.decision.name, self.decision.plural

    def best_by_name(self, found: np.ndarray, rows: np.ndarray) -> dict[str, int]:
        """These rows by name, best first. Of a spectrum that is there twice, the better."""
        rows, best = self.decision.ranked(found, rows), dict[str, int]()
        for name, row in zip(row_names(found[rows]), rows.tolist(), strict=True):
            best.setdefault(name, row)
        return best

    def claims(self, table: np.ndarray) -> list[Claim]:
        """The classes that the stage's rows may be of."""
        it = self.decision
        names = [name for name in ("QSO", "GALAXY", "STAR") if name in it.classes]
        return [Claim(names[0], table[it.probability], table[it.redshift])] if names else []

    def catalogue_columns(
        self, table: np.ndarray, rows: np.ndarray, is_quasar: np.ndarray
    ) -> dict[str, np.ndarray]:
        """The stage's own columns in a catalogue of these rows."""
        names = self.decision.column, self.decision.probability, self.decision.redshift
        return {f"{self.table}_{name}": table[name][rows] for name in names}

    def modelled(self, row: np.ndarray) -> tuple[str, float]:
        """The class and the redshift of the model that is drawn under a row's spectrum."""
        return ("QSO" if self.lines == "quasar" else "GALAXY"), float(row[self.decision.redshift])

    def words(self, row: np.ndarray) -> str:
        """A find, in a few words."""
        it = self.decision
        return (
            f"{it.name} at z = {row[it.redshift]:.4f}, {it.probability} {row[it.probability]:.3f}"
        )

    def words_otherwise(self, row: np.ndarray) -> str:
        """What the stage can still say of a spectrum in which nothing was found; often nothing."""
        return ""

    def rivals(self, row: np.ndarray) -> list[tuple[float, float]]:
        """The row's other redshifts, each with its probability."""
        return []

    def drawer(self, settings: Settings, model: Any, note: Callable[[str], object]) -> Draw:
        """What draws a spectrum with its row, for a run with these settings and this model."""
        from specfind.report.spectrum_figures import find_figure

        return lambda spectrum, row, other: find_figure(spectrum, row, self)

    def draw_finds(self, axes: Axes, found: np.ndarray) -> None:
        """The panel of an overview that is this stage's own."""
        it = self.decision
        self.draw_points(axes, found[it.redshift], found[it.probability])
        axes.set(xlabel="Redshift", ylabel=it.probability, title=f"The {it.name} candidates")

    def draw_points(self, axes: Axes, x: np.ndarray, y: np.ndarray) -> None:
        size = 3.5 if len(x) < 2000 else 1
        axes.plot(x, y, self.shape, color=self.colour, ms=size, mew=0, rasterized=size == 1)

    def expected(self, labels: np.ndarray) -> Expected:
        judged = labels["HAS_CLASS"] & bool(self.decision.classes)
        kinds = [CLASS_NAMES[name] for name in self.decision.classes]
        return Expected(judged, np.isin(labels["KIND"][judged], kinds), labels["Z"][judged])

    def scores(self, found: np.ndarray, labels: np.ndarray) -> Scores | None:
        """The scores of the stage's rows; None if their labels cannot judge it."""
        (judged, real, z), it = self.expected(labels), self.decision
        if real.all() or not real.any():
            return None
        found = found[judged]
        right = real & (np.abs(velocity_offset(found[it.redshift], z)) < it.same_velocity)

        def rates(selected: np.ndarray) -> Scores:
            hits = int((selected & right).sum())
            purity = proportion(hits, int(selected.sum()))
            return {"purity": purity, "completeness": proportion(hits, int(real.sum()))}

        steps = [{"threshold": cut, **rates(found[it.probability] > cut)} for cut in THRESHOLDS]
        return {"spectra": len(found), **rates(found[it.column]), "by_threshold": steps}

    def by_threshold(self, scores: Scores) -> list[Scores]:
        """Each threshold of the scores, with its purity and completeness."""
        return scores["by_threshold"]

    def report(self, scores: Scores) -> list[str]:
        """The scores as text."""
        cuts = [(self.decision.column, scores)] + [
            (f"{self.decision.probability} > {it['threshold']}", it)
            for it in scores["by_threshold"]
        ]
        rows = [[cut, percent(it["purity"]), percent(it["completeness"])] for cut, it in cuts]
        heading = f"{scores['spectra']:,} labelled spectra"
        return [heading, *table(["selected by", "purity", "completeness"], rows)]


def flag_names(row: np.ndarray) -> list[str]:
    """The names of the flags that a row has."""
    return [str(flag.name) for flag in Flag(int(row["FLAGS"]))]
