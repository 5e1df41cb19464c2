"""One person's grades, as the grading page exports them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from specfind.core.errors import InputError
from specfind.core.files import read_text

FORMAT, FORMAT_VERSION = "specfind-grades", 2
SCORES = {"A": 10, "B": 7, "C": 3, "D": 0}  # section 5.2 of the GaSNet paper
CLASSES = ("BAL_QSO", "STAR", "GALAXY")  # what a quasar candidate may be instead of a plain quasar
REDSHIFT_RANGE = (0, 10)
MAX_COMMENT = 1000  # characters


@dataclass(frozen=True)
class Grade:
    grader: str
    kind: str
    identifiers: dict[str, str]
    letter: str | None
    z: float | None  # only if the grader moved it
    object_class: str | None
    comment: str
    shown_z: float | None  # the reported redshift that the grader saw; version 1 does not say


def read_grade_files(paths: Sequence[Path]) -> list[tuple[Path, Grade]]:
    """Every grade of these files, with its file. One person may grade a candidate once."""
    grades = []
    seen: dict[tuple[Any, ...], Path] = {}
    for path in paths:
        for grade in read_grade_file(path):
            key = (grade.grader.casefold(), grade.kind, frozenset(grade.identifiers.items()))
            if key in seen:
                raise InputError(
                    f"{path}: {grade.grader} graded {'-'.join(grade.identifiers.values())} in "
                    f"{seen[key]} already; give each person's latest file only"
                )
            seen[key] = path
            grades.append((path, grade))
    return grades


def read_grade_file(path: Path) -> list[Grade]:
    try:
        content = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}: not the JSON that the grading page exports (line {error.lineno}: {error.msg})"
        ) from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f"{path}: not a grade file; export one from the grading page")
    version, entries = content.get("version"), content.get("grades")
    if not isinstance(version, int) or not isinstance(entries, list):
        raise InputError(f"{path}: a grade file needs a whole-number version and a list of grades")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path}: its format, version {version}, is newer than this release reads "
            f"({FORMAT_VERSION}); upgrade specfind"
        )
    grader = str(content.get("grader") or "").strip() or str(path)
    return [
        _grade(entry, grader, f"{path}: entry {number}") for number, entry in enumerate(entries, 1)
    ]


def _grade(entry: Any, grader: str, where: str) -> Grade:
    identifiers = entry.get("id") if isinstance(entry, dict) else None
    if not isinstance(identifiers, dict) or not identifiers:
        raise InputError(f"{where} has no identifiers (id)")
    if any(type(value) not in (str, int) for value in identifiers.values()):
        raise InputError(f"{where}: an identifier must be text or an exact integer")
    if unknown := set(entry) - {"kind", "id", "shown", "grade", "z", "class", "comment"}:
        raise InputError(f"{where} has the unknown field {min(unknown)!r}")

    def choice(field: str, allowed: Sequence[str]) -> Any:
        text = str(entry.get(field) or "").strip()
        chosen = next((it for it in allowed if it.lower() == text.lower()), None)
        if chosen is None and text:
            raise InputError(f"{where}: {field} is {text[:40]!r}, not one of {', '.join(allowed)}")
        return chosen

    z, (lowest, highest) = entry.get("z"), REDSHIFT_RANGE
    if z is not None and not (type(z) in (int, float) and lowest <= z <= highest):
        raise InputError(f"{where}: z is {z!r}, not a number from {lowest} to {highest}")
    shown = entry.get("shown") or {}
    shown_z: Any = shown.get("z") if isinstance(shown, dict) else ""
    if not (entry.get("kind") and (shown_z is None or type(shown_z) in (int, float))):
        raise InputError(f"{where} needs a kind, and a number as the z that was shown")
    comment = str(entry.get("comment") or "")
    if len(comment) > MAX_COMMENT:
        raise InputError(f"{where}: the comment is over the limit of {MAX_COMMENT:,} characters")
    return Grade(
        grader,
        str(entry["kind"]).strip().lower(),
        {name.upper(): str(value).strip() for name, value in identifiers.items()},
        choice("grade", list(SCORES)),
        z,
        choice("class", CLASSES),
        comment,
        shown_z,
    )
