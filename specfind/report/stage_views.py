"""The views of our own two stages. Whatever is slow to import is imported when it is needed."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from specfind.core.constants import LENS_GAP
from specfind.core.flags import NOT_SEARCHED, Flag
from specfind.core.stages import Decision, Settings
from specfind.core.statistics import proportion
from specfind.core.tables import names_of
from specfind.report import lens_scores
from specfind.report.text import Scores
from specfind.report.views import SUREST, Claim, Draw, Expected, View

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEAST_RIVAL = 0.01  # the probability from which another redshift is worth a look
GALAXY_TRUST = 0.85  # the power of its odds that fits dimmed and spoilt training spectra
# A galaxy this near looks like a star of our own. They are common in training and rare in a survey,
# so their odds fall as the volume at that redshift does.
NEARBY, NEAREST = 0.005, 0.0001
NEAREST_GALAXY = 0.002  # in redshift; what is nearer may as well be a star


class QuasarView(View):
    rank, colour, shape = 1, "#0072B2", "o"
    page_columns = ("ZERR", "PROB_BAL")

    def words(self, row: np.ndarray) -> str:
        error = "" if np.isnan(row["ZERR"]) else f" +- {row['ZERR']:.4f}"
        return f"quasar at z = {row['Z']:.4f}{error}, PROB {row['PROB']:.3f}"

    def claims(self, table: np.ndarray) -> list[Claim]:
        return [Claim("QSO", table["PROB"], table["Z"], table["ZERR"])]

    def catalogue_columns(
        self, table: np.ndarray, rows: np.ndarray, is_quasar: np.ndarray
    ) -> dict[str, np.ndarray]:
        return {"PROB_BAL": np.where(is_quasar, table["PROB_BAL"][rows], np.nan)}

    def rivals(self, row: np.ndarray) -> list[tuple[float, float]]:
        return rivals_of(row)

    def drawer(self, settings: Settings, model: Any, note: Callable[[str], object]) -> Draw:
        """A result keeps only the winning peak, so the search is repeated to show the others."""
        from specfind.report.spectrum_figures import quasar_figure
        from specfind.squeze.stage import SquezeConfig, SquezeStage

        paper = model is None and settings["PAPER"] is True
        searcher = SquezeStage(SquezeConfig(model=model, paper=paper)).model
        if searcher.checksum != settings["MODELSUM"]:
            note(
                "the result was made with another model, whose peaks and line windows may "
                "differ from those drawn; name it with --model"
            )
        return lambda spectrum, row, other: quasar_figure(spectrum, row, searcher)

    def draw_finds(self, axes: Axes, found: np.ndarray) -> None:
        self.draw_points(axes, found["Z"], found["SNR"])
        axes.set(xlabel="Redshift", ylabel="S/N per 69 km/s", ylim=(0, None))
        axes.set_title("Signal of the quasar candidates")

    def scores(self, found: np.ndarray, labels: np.ndarray) -> Scores | None:
        from specfind.squeze.scoring import evaluate

        judged, real, z = self.expected(labels)
        has_both = real.any() and not real.all()
        return evaluate(found.compress(judged), labels["KIND"][judged], z) if has_both else None

    def report(self, scores: Scores) -> list[str]:
        from specfind.report.quasar_scores import full_report

        return full_report(scores)


class LensView(View):
    rank, colour, shape, lines = 0, "#D55E00", "^", "source"
    page_columns = ("Z_LENS", "SNR_LINES", "N_LINES")

    @property
    def counted_as(self) -> tuple[str, str]:
        return "lens candidate", "lens candidates"

    def words(self, row: np.ndarray) -> str:
        return (
            f"lens candidate at z = {row['Z_LENS']:.4f}, source at {row['Z_SOURCE']:.4f}, "
            f"P_LENS {row['P_LENS']:.3f}"
        )

    def claims(self, table: np.ndarray) -> list[Claim]:
        """Results of release 0.1.1 have no error of the redshift, and say nothing of stars."""
        names = names_of(table)
        error = table["ZERR_LENS"] if "ZERR_LENS" in names else np.nan
        stars = [Claim("STAR", table["P_STAR"], 0.0)] if "P_STAR" in names else []
        z, chance = table["Z_LENS"].copy(), table["P_GALAXY"].clip(max=1 - 1e-6)
        odds = ((chance / (1 - chance)) ** GALAXY_TRUST).clip(max=SUREST / (1 - SUREST))
        odds *= (z.clip(NEAREST, NEARBY) / NEARBY) ** 2
        return [Claim("GALAXY", odds / (1 + odds), z, error), *stars]

    def catalogue_columns(
        self, table: np.ndarray, rows: np.ndarray, is_quasar: np.ndarray
    ) -> dict[str, np.ndarray]:
        selected = table["IS_CANDIDATE"][rows]
        columns = {"IS_LENS_CANDIDATE": selected, "P_LENS": table["P_LENS"][rows]}
        for name in ("Z_LENS", "Z_SOURCE"):
            columns[name] = np.full(len(rows), np.nan)
            columns[name][selected] = table[name][rows[selected]]
        return columns

    def modelled(self, row: np.ndarray) -> tuple[str, float]:
        return "GALAXY", float(row["Z_LENS"])

    def words_otherwise(self, row: np.ndarray) -> str:
        galaxy, *stars = (float(it.probability[0]) for it in self.claims(np.atleast_1d(row)))
        if stars and stars[0] > max(galaxy, 0.5):
            return f"{'probably a ' * (stars[0] <= 0.9)}star, P_STAR {stars[0]:.2f}"
        is_galaxy = not row["FLAGS"] & (Flag.NOT_GALAXY | Flag.STAGE_FAILED | NOT_SEARCHED)
        words = f"galaxy at z = {row['Z_LENS']:.4f}, P_GALAXY {row['P_GALAXY']:.2f}"
        hedge = (
            ""
            if row["P_GALAXY"] > 0.9
            else "probably a "
            if row["P_GALAXY"] > 0.5
            else "unknown: perhaps a "
        )
        return hedge + words if is_galaxy and row["Z_LENS"] > NEAREST_GALAXY else ""

    def drawer(self, settings: Settings, model: Any, note: Callable[[str], object]) -> Draw:
        from specfind.report.spectrum_figures import lens_figure

        return lens_figure

    def draw_finds(self, axes: Axes, found: np.ndarray) -> None:
        """Residuals of a sky line show here as a row of sources at one redshift."""
        self.draw_points(axes, found["Z_LENS"], found["Z_SOURCE"])
        if len(found):
            axes.axline((0, LENS_GAP), slope=1, color="grey", ls="--", lw=0.8, label="least gap")
            axes.legend(loc="lower right")
        axes.set(xlabel="Galaxy redshift", ylabel="Source redshift")
        axes.set_title("Sources behind galaxies")

    def expected(self, labels: np.ndarray) -> Expected:
        z = labels["Z_SOURCE"][labels["HAS_SOURCE"]]
        return Expected(labels["HAS_SOURCE"], np.isfinite(z), z)

    def scores(self, found: np.ndarray, labels: np.ndarray) -> Scores | None:
        from specfind.gasnet.scoring import evaluate

        judged = labels["HAS_SOURCE"]
        return evaluate(found.compress(judged), labels.compress(judged)) if judged.any() else None

    def by_threshold(self, scores: Scores) -> list[Scores]:
        counts = [(it["completeness"]["count"], it["false_finds"]["count"]) for it in scores["roc"]]
        return [
            {**step, "purity": proportion(hits, hits + false)}
            for step, (hits, false) in zip(scores["roc"], counts, strict=True)
        ]

    def report(self, scores: Scores) -> list[str]:
        return lens_scores.full_report(scores)


OWN_VIEWS = {"SQUEZE": QuasarView, "GASNET": LensView}


def views_of(decisions: Mapping[str, Decision]) -> list[View]:
    """A view for each table's decision, in the order of the tables."""
    return [OWN_VIEWS.get(table, View)(table, decision) for table, decision in decisions.items()]


def rivals_of(row: np.ndarray) -> list[tuple[float, float]]:
    """A SQUEZE row's other redshifts that have some probability, each with that."""
    pairs = zip(row["Z_ALT"].tolist(), row["PROB_ALT"].tolist(), strict=True)
    return [(z, probability) for z, probability in pairs if probability >= LEAST_RIVAL]
