"""Several people's grades into one catalogue, as in sections 5.2 and 5.4 of the GaSNet paper."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median

import numpy as np

from specfind.core.constants import LENS_GAP
from specfind.core.errors import ConfigError, InputError
from specfind.core.identifiers import identifier_columns, name_of
from specfind.core.statistics import velocity_offset
from specfind.core.tables import make_table, side_by_side
from specfind.grading.grade_files import SCORES, Grade
from specfind.io.truth import Truth
from specfind.pipeline.lens_catalogue import catalogue_of
from specfind.pipeline.viewed_results import Results
from specfind.report.sought import LENS, SOUGHT, Sought

ACCEPTED, REJECTED = SCORES["B"], SCORES["C"]  # mean scores: at least the one, at most the other


@dataclass(frozen=True)
class Verdict:
    """What the graders of one candidate say together."""

    row: int
    grades: list[Grade]
    score: float
    z: float
    z_agreed: bool


@dataclass(frozen=True)
class GradedCatalogue:
    sought: Sought
    table: np.ndarray
    graded: int
    accepted: int
    notes: list[str]


def graded_catalogue(
    results: Results,
    grades: Sequence[tuple[Path, Grade]],
    only: str | None = None,
    keep_rejected: bool = False,
    redshifts: Truth | None = None,
) -> GradedCatalogue:
    """The accepted lenses; or every graded quasar candidate, as a truth table."""
    sought = _subject(grades, only)
    table = results.table(sought)
    verdicts = _verdicts(table, sought, grades, results.name)
    verdicts.sort(key=lambda it: -it.score * float(table[sought.probability][it.row]))
    accepted = [verdict for verdict in verdicts if verdict.score >= ACCEPTED]
    counts = {
        "accepted candidates whose graders disagree on the redshift (Z_AGREED is false)": sum(
            not verdict.z_agreed for verdict in accepted
        )
    }
    if sought is LENS:
        catalogue = _lenses(table, verdicts if keep_rejected else accepted, redshifts)
        too_close = catalogue["Z_EYE"] <= catalogue["Z_LENS"] + LENS_GAP
        counts[f"sources not more than {LENS_GAP} in redshift behind their galaxy"] = sum(too_close)
    else:
        catalogue = _quasars(table, verdicts)
        counts["undecided candidates, of CLASS UNKNOWN"] = sum(catalogue["CLASS"] == "UNKNOWN")
        counts["rejected candidates that nobody gave a class, written as STAR"] = sum(
            it.score <= REJECTED and not _votes(it.grades, "STAR", "GALAXY") for it in verdicts
        )
    notes = [f"{wording}: {count:,}" for wording, count in counts.items() if count]
    return GradedCatalogue(sought, catalogue, len(verdicts), len(accepted), notes)


def _subject(grades: Sequence[tuple[Path, Grade]], only: str | None) -> Sought:
    kinds = {grade.kind for _, grade in grades if grade.letter}
    present = [it for it in SOUGHT if it.name in kinds and only in (None, it.plural)]
    if len(present) > 1:
        raise ConfigError("lenses and quasars were graded; add --only lenses or --only quasars")
    if not present:
        raise InputError(f"the grade files hold no graded {only or 'candidates'}")
    return present[0]


def _verdicts(
    table: np.ndarray, sought: Sought, grades: Sequence[tuple[Path, Grade]], results: str
) -> list[Verdict]:
    """Best candidate first. Someone who passed over a candidate does not count in its mean."""
    columns = identifier_columns(table)
    rows = sought.best_by_name(table, np.flatnonzero(np.isfinite(table[sought.redshift])))
    opinions: dict[str, list[Grade]] = defaultdict(list)
    for path, grade in grades:
        if grade.kind == sought.name:
            name = name_of(grade.identifiers, columns)
            if name not in rows:
                raise InputError(
                    f"{path}: grades {'-'.join(grade.identifiers.values())}, which is no "
                    f"{sought.name} candidate of {results}; give the results that made the page"
                )
            opinions[name].append(grade)
    verdicts = []
    for name, row in rows.items():
        own = opinions.get(name, [])
        if scores := [SCORES[grade.letter] for grade in own if grade.letter]:
            score = fmean(scores)
            reported = float(table[sought.redshift][row])
            redshift = _redshift(_witnesses(own, score), reported, sought.same_velocity)
            verdicts.append(Verdict(row, own, score, *redshift))
    return verdicts


def _witnesses(grades: list[Grade], score: float) -> list[Grade]:
    """Those whose redshift counts: someone who saw no source has not vouched for one."""
    if score >= ACCEPTED:
        return [grade for grade in grades if SCORES.get(grade.letter or "", 0) >= ACCEPTED]
    return [grade for grade in grades if grade.object_class == "GALAXY"] or grades


def _redshift(grades: list[Grade], reported: float, same_velocity: float) -> tuple[float, bool]:
    """The median correction of the largest party that agrees, and whether it is a majority."""
    z = np.array([reported if grade.z is None else grade.z for grade in grades])
    moved = np.array([grade.z is not None for grade in grades])
    agree = np.abs(velocity_offset(z, z[:, None])) < same_velocity
    party = agree[np.lexsort((z, moved, agree.sum(axis=1)))[-1]]
    return median(z[party & moved].tolist() or [reported]), bool(2 * party.sum() > len(z))


def _lenses(table: np.ndarray, verdicts: list[Verdict], redshifts: Truth | None) -> np.ndarray:
    catalogue = catalogue_of(table, np.array([it.row for it in verdicts], np.intp), redshifts)
    judged = _judged(verdicts)
    catalogue["Z_EYE"] = [verdict.z for verdict in verdicts]
    catalogue["P_TOTAL"] = _total_probability(catalogue["P_LENS"], judged)
    return side_by_side(catalogue, judged)


def _quasars(table: np.ndarray, verdicts: list[Verdict]) -> np.ndarray:
    table, judged = table[[verdict.row for verdict in verdicts]], _judged(verdicts)
    classes = np.array([_class(verdict) for verdict in verdicts])
    z = np.array([verdict.z for verdict in verdicts])
    z[classes == "STAR"], z[classes == "UNKNOWN"] = 0, np.nan
    front = make_table(
        **{name: table[name] for name in (*identifier_columns(table), "RA", "DEC")},
        CLASS=classes,
        Z=z,
        Z_REPORTED=table["Z"],
        PROB=table["PROB"],
        P_TOTAL=_total_probability(table["PROB"], judged),
    )
    return side_by_side(front, judged)


def _class(verdict: Verdict) -> str:
    if verdict.score >= ACCEPTED and verdict.z_agreed:
        is_bal = 2 * _votes(verdict.grades, "BAL_QSO").total() >= len(verdict.grades)
        return "BAL_QSO" if is_bal else "QSO"
    if verdict.score > REJECTED:
        return "UNKNOWN"
    # A truth table has no class for "anything but a quasar"; STAR at least claims no redshift.
    votes = _votes(verdict.grades, "STAR", "GALAXY")
    return "GALAXY" if votes["GALAXY"] > votes["STAR"] else "STAR"


def _votes(grades: list[Grade], *classes: str) -> Counter[str | None]:
    return Counter(grade.object_class for grade in grades if grade.object_class in classes)


def _total_probability(probability: np.ndarray, judged: np.ndarray) -> np.ndarray:
    return probability * judged["SCORE"] / SCORES["A"]


def _judged(verdicts: list[Verdict]) -> np.ndarray:
    letters = ["".join(grade.letter or "" for grade in it.grades) for it in verdicts]
    comments = [
        " | ".join(f"{grade.comment} ({grade.grader})" for grade in it.grades if grade.comment)
        for it in verdicts
    ]
    return make_table(
        SCORE=np.array([verdict.score for verdict in verdicts], np.float64),
        N_GRADES=np.array([len(each) for each in letters], np.int32),
        GRADES=np.array(letters, str),
        Z_AGREED=np.array([verdict.z_agreed for verdict in verdicts], bool),
        COMMENTS=np.array([" ".join(comment.split()) for comment in comments], str),
    )
