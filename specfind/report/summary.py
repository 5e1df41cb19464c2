"""The few lines that a run prints."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from specfind.core.flags import NOT_SEARCHED, Flag
from specfind.core.identifiers import identifier_columns, row_names
from specfind.report import classes
from specfind.report.text import counted
from specfind.report.views import View

REASONS = {
    Flag.SKY: "sky",
    Flag.UNPLUGGED: "unplugged",
    Flag.NO_DATA: "without data",
    Flag.TOO_SHORT: "too short",
}
LISTED = 10  # a run of no more spectra than this prints each
BEST_LISTED = 3  # of the finds that are no class, such as lenses


@dataclass
class Tally:
    """What a run found, as plain data that can wait in a file."""

    counts: dict[str, int] = field(default_factory=dict)  # files, spectra, and the REASONS
    finds: dict[str, int] = field(default_factory=dict)  # by "singular/plural"
    verdicts: list[str] = field(default_factory=list)
    assumed: dict[str, int] = field(default_factory=dict)  # by the readers, for how many spectra
    classed: dict[str, int] = field(default_factory=dict)  # classes.NAMES, doubtful and flagged
    best: list[list] = field(default_factory=list)  # each the numbers that rank it, and a line

    @classmethod
    def of(
        cls, inputs: np.ndarray, views: Sequence[View], tables: Mapping[str, np.ndarray]
    ) -> Tally:
        """Count the inputs, and what these views find in the tables."""
        tally = cls({"files": len(inputs), "spectra": int(inputs["N_SPECTRA"].sum())})
        for view in views:
            tally.finds["/".join(view.counted_as)] = int(
                tables[view.table][view.decision.column].sum()
            )
        if views:
            first = tables[views[0].table]
            flags = first["FLAGS"]
            is_estimated = flags & (Flag.NOISE_ESTIMATED | NOT_SEARCHED) == Flag.NOISE_ESTIMATED
            tally.counts["estimated"] = int(is_estimated.sum())
            for flag, reason in REASONS.items():
                tally.counts[reason] = int(np.count_nonzero(flags & flag))
                flags = flags[flags & flag == 0]  # each spectrum is counted once
            for row, name in enumerate(_short_names(first) if len(first) <= LISTED else ()):
                said = verdict({view: tables[view.table][row] for view in views})
                tally.verdicts.append(f"  {name}  {said}")
            tally._count_classes({view: tables[view.table] for view in views})
        return tally

    def _count_classes(self, tables: Mapping[View, np.ndarray]) -> None:
        first = next(iter(tables.values()))
        # With one class to choose from, the count of finds has said it all.
        if len({claim.name for view, it in tables.items() for claim in view.claims(it)}) > 1:
            found = classes.classify(tables)
            found = found[first["FLAGS"] & NOT_SEARCHED == 0]
            counts = np.bincount(found.code, minlength=len(classes.NAMES)).tolist()
            self.classed = dict(zip(classes.NAMES, counts, strict=True))
            self.classed["doubtful"] = int(np.count_nonzero(found.probability <= classes.SURE))
            self.classed["flagged"] = int(np.count_nonzero(found.flags))
        for view, table in tables.items():
            if not (it := view.decision).classes:
                best = table[it.ranked(table, np.flatnonzero(table[it.column]))[:BEST_LISTED]]
                for name, row in zip(row_names(best), best, strict=True):
                    merits = (float(row[own]) for own in (it.probability, it.tie_breaker) if own)
                    self.best.append([list(merits), f"  {name}  {verdict({view: row})}"])

    def absorb(self, other: Tally) -> None:
        self.counts, self.finds = _sum(self.counts, other.counts), _sum(self.finds, other.finds)
        self.assumed = _sum(self.assumed, other.assumed)
        self.verdicts = self.verdicts + other.verdicts if self.counts["spectra"] <= LISTED else []
        self.classed = _sum(self.classed, other.classed)
        self.best = sorted(self.best + other.best, key=lambda it: it[0], reverse=True)[:BEST_LISTED]

    def lines(self) -> list[str]:
        counts = Counter(self.counts)
        text = counted(counts["spectra"], "spectrum", "spectra")
        text += f" in {counted(counts['files'], 'file')}"
        found = [counted(count, *names.split("/", 1)) for names, count in self.finds.items()]
        text += f": {', '.join(found)}" if found else ""
        if skipped := sum(counts[why] for why in REASONS.values()):
            reasons = ", ".join(f"{counts[why]:,} {why}" for why in REASONS.values() if counts[why])
            text += f"; {skipped:,} not searched ({reasons})"
        cautions = {f"Assumed {what}": count for what, count in self.assumed.items()}
        cautions["Estimated the noise from the scatter, as errors were absent or wrong,"] = counts[
            "estimated"
        ]
        told = [f"{it} for {counted(n, 'spectrum', 'spectra')}" for it, n in cautions.items() if n]
        return [text, *(self.verdicts or self._overview()), *told]

    def next_commands(self, results: str) -> list[str]:
        """What to do with the results of a run that was too large to list."""
        if self.verdicts or not self.classed:
            return []
        return [
            f"Next: specfind catalogue {results} -o catalogue.fits",
            *[f"  or: specfind inspect {results} -o page.html"] * any(self.finds.values()),
        ]

    def _overview(self) -> list[str]:
        lines = ["Best candidates:", *(line for _, line in self.best)] if self.best else []
        if not any(self.classed.values()):
            return lines
        named = by_class([self.classed[name] for name in classes.NAMES]).strip(" ()")
        doubtful = f"{self.classed['doubtful']:,} doubtful (P_CLASS up to {classes.SURE})"
        return [f"Classes: {named}; {doubtful}, {self.classed['flagged']:,} flagged", *lines]


def by_class(counts: Sequence[int] | np.ndarray) -> str:
    """Counts of `classes.NAMES` as " (3 QSO, 1 UNKNOWN)"; empty if all are 0."""
    order = classes.QSO, classes.GALAXY, classes.STAR, classes.UNKNOWN
    named = ", ".join(f"{counts[it]:,} {classes.NAMES[it]}" for it in order if counts[it])
    return f" ({named})" if named else ""


def verdict(rows: Mapping[View, np.ndarray]) -> str:
    """What one spectrum is, from its row of each stage."""
    finds: list[str] = []
    for view, row in rows.items():
        bits = Flag(int(row["FLAGS"])) & ~(Flag.NOT_GALAXY | Flag.NOISE_ESTIMATED)
        flags = f" [{bits.name}]" if bits else ""
        if row[view.decision.column]:
            finds.append(view.words(row) + flags)
        elif bits & Flag.STAGE_FAILED or (bits & NOT_SEARCHED and view is next(iter(rows))):
            return "; ".join([*finds, f"not searched{flags}"])
    otherwise = (view.words_otherwise(row) for view, row in rows.items())
    return "; ".join(finds or filter(None, otherwise)) or "unknown: " + " and ".join(_chances(rows))


def _chances(rows: Mapping[View, np.ndarray]) -> list[str]:
    return [
        f"no {it.name} ({it.probability} {np.nan_to_num(row[it.probability]):.2f})"
        for it, row in ((view.decision, row) for view, row in rows.items())
    ]


def _short_names(table: np.ndarray) -> list[str]:
    """A name in words is enough by itself, if no other row has it."""
    first = identifier_columns(table)[:1]
    is_enough = (
        first and table.dtype[first[0]].kind == "U" and len(set(table[first[0]])) == len(table)
    )
    return row_names(table, first if is_enough else ())


def _sum(first: dict[str, int], second: dict[str, int]) -> dict[str, int]:
    return {name: first.get(name, 0) + second.get(name, 0) for name in first | second}
