"""Several people's grades into one catalogue, as in sections 5.2 and 5.4 of the GaSNet paper."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np

from specfind.core.constants import LENS_GAP
from specfind.core.errors import ConfigError, InputError
from specfind.core.files import Sources, listed
from specfind.core.identifiers import identifier_columns, name_of
from specfind.core.positions import object_codes, positions_of
from specfind.core.stages import Decision
from specfind.core.statistics import velocity_offset
from specfind.core.tables import make_table, side_by_side
from specfind.grading.grade_files import SCORES, Grade, read_grade_files
from specfind.io.outputs import starts_like
from specfind.io.truth import Truth
from specfind.pipeline.lens_catalogue import catalogue_of
from specfind.pipeline.viewed_results import Results
from specfind.report.classes import NO_OBJECT
from specfind.report.stage_views import LensView, QuasarView
from specfind.report.views import View

ACCEPTED, REJECTED = SCORES["B"], SCORES["C"]  # mean scores: at least the one, at most the other
SAME_ROW = 1e-6  # the page rounds redshifts to this
is_graded_catalogue = starts_like(r"[^\n]*,SCORE,N_GRADES,GRADES,|SIMPLE.*= 'Z_AGREED'")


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
    view: View
    table: np.ndarray
    graded: int
    accepted: int
    notes: list[str]


def graded_catalogue(
    results: Results,
    grade_files: Sources,
    only: str | None = None,
    keep_rejected: bool = False,
    redshifts: Truth | Sources | None = None,
) -> GradedCatalogue:
    """The accepted candidates of one kind; for quasars all that were graded, as a truth table."""
    grades = read_grade_files([Path(it) for it in listed(grade_files)])
    view = _subject(results, grades, only)
    table, decision = results.tables[view.table], view.decision
    verdicts = _verdicts(table, view, grades, results)
    verdicts.sort(key=lambda it: -it.score * np.nan_to_num(table[decision.probability][it.row]))
    accepted = [verdict for verdict in verdicts if verdict.score >= ACCEPTED]
    counts = {
        "accepted candidates whose graders disagree on the redshift (Z_AGREED is false)": sum(
            not verdict.z_agreed for verdict in accepted
        ),
        "rows that the run did not select, graded in files too old to name their result": sum(
            not table[decision.column][it.row] and it.grades[0].shown_z is None for it in verdicts
        ),
    }
    wanted = verdicts if keep_rejected else accepted
    if isinstance(view, LensView):
        catalogue = _lenses(table, wanted, Truth.of(redshifts) if redshifts else None)
        too_close = catalogue["Z_EYE"] <= catalogue["Z_LENS"] + LENS_GAP
        counts[f"sources not more than {LENS_GAP} in redshift behind their galaxy"] = sum(too_close)
    elif isinstance(view, QuasarView):
        catalogue = _quasars(table, decision, verdicts)
        wording = "candidates of CLASS UNKNOWN, which are undecided, or rejected without a class"
        counts[wording] = sum(catalogue["CLASS"] == "UNKNOWN")
    else:
        catalogue = _finds(table, decision, wanted)
    notes = [f"{wording}: {count:,}" for wording, count in counts.items() if count]
    return GradedCatalogue(view, catalogue, len(verdicts), len(accepted), notes)


def _subject(results: Results, grades: Sequence[tuple[Path, Grade]], only: str | None) -> View:
    kinds = {grade.kind: path for path, grade in grades if grade.letter}
    views = {view.decision.name.lower(): view for view in results.views(only)}
    if not only and (foreign := sorted(kinds.keys() - views.keys())):
        raise InputError(
            f"{kinds[foreign[0]]}: grades the kind {foreign[0][:40]!r}, "
            f"for which {results.name} was not searched"
        )
    present = [view for name, view in views.items() if name in kinds]
    if len(present) > 1:
        choices = " or ".join(f"--only {view.decision.plural}" for view in present)
        raise ConfigError(f"several kinds were graded; add {choices}")
    if not present:
        raise InputError(f"the grade files hold no graded {only or 'candidates'}")
    return present[0]


def _verdicts(
    table: np.ndarray, view: View, grades: Sequence[tuple[Path, Grade]], results: Results
) -> list[Verdict]:
    """One for each object, best first. Someone who passed over it does not count in its mean."""
    columns, decision = identifier_columns(table), view.decision
    reported = table[decision.redshift]
    rows = view.best_by_name(table, np.flatnonzero(table["FLAGS"] & NO_OBJECT == 0))
    opinions: dict[str, list[Grade]] = defaultdict(list)
    for path, grade in grades:
        if grade.kind == decision.name.lower():
            name = name_of(grade.identifiers, columns)
            graded = f"{path}: grades {'-'.join(grade.identifiers.values())}"
            advice = "give the results that made the page"
            if name not in rows:
                raise InputError(
                    f"{graded}, which is no {decision.name} candidate of {results.name}; {advice}"
                )
            if grade.shown_z is not None and abs(grade.shown_z - reported[rows[name]]) > SAME_ROW:
                raise InputError(
                    f"{graded} at z = {grade.shown_z:.5f}, but {results.name} has it at "
                    f"{reported[rows[name]]:.5f}; {advice}"
                )
            opinions[name].append(grade)
    seen = {name: row for name, row in rows.items() if name in opinions}
    firsts = object_codes(*positions_of(table[list(seen.values())]), results.radius)
    objects: dict[int, list[Grade]] = defaultdict(list)
    for (name, row), best in zip(seen.items(), np.array(list(seen.values()))[firsts], strict=True):
        # To leave the redshift of another spectrum as it was is to vouch for that one.
        differs = abs(velocity_offset(reported[row], reported[best])) > decision.same_velocity
        objects[int(best)] += [
            replace(it, z=float(reported[row])) if differs and it.z is None else it
            for it in opinions[name]
        ]
    verdicts = []
    for row, own in objects.items():
        if (score := _mean_score(own)) is not None:
            z = _redshift(_witnesses(own, score), float(reported[row]), decision.same_velocity)
            verdicts.append(Verdict(row, own, score, *z))
    return verdicts


def _mean_score(grades: list[Grade]) -> float | None:
    """Each person counts once, however many spectra of the object they graded."""
    scores = defaultdict(list)
    for grade in grades:
        if grade.letter:
            scores[grade.grader.casefold()].append(SCORES[grade.letter])
    return fmean(map(fmean, scores.values())) if scores else None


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


def _finds(
    table: np.ndarray, decision: Decision, verdicts: list[Verdict], **classes: Any
) -> np.ndarray:
    table, judged = table[np.array([it.row for it in verdicts], np.intp)], _judged(verdicts)
    front = make_table(
        **{name: table[name] for name in (*identifier_columns(table), "RA", "DEC")},
        **classes,
        Z=np.array([verdict.z for verdict in verdicts], float),
        Z_REPORTED=table[decision.redshift],
        PROB=table[decision.probability],
        P_TOTAL=_total_probability(table[decision.probability], judged),
    )
    return side_by_side(front, judged)


def _quasars(table: np.ndarray, decision: Decision, verdicts: list[Verdict]) -> np.ndarray:
    classes = np.array([_class(verdict) for verdict in verdicts])
    truth = _finds(table, decision, verdicts, CLASS=classes)
    truth["Z"][classes == "STAR"], truth["Z"][classes == "UNKNOWN"] = 0, np.nan
    return truth


def _class(verdict: Verdict) -> str:
    if verdict.score >= ACCEPTED and verdict.z_agreed:
        is_bal = 2 * _votes(verdict.grades, "BAL_QSO").total() >= len(verdict.grades)
        return "BAL_QSO" if is_bal else "QSO"
    votes = _votes(verdict.grades, "STAR", "GALAXY")
    if verdict.score > REJECTED or votes["GALAXY"] == votes["STAR"]:
        return "UNKNOWN"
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
