"""The few lines that a run prints."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from specfind.core.flags import NOT_SEARCHED, Flag
from specfind.core.identifiers import identifier_columns, row_names
from specfind.report.text import counted
from specfind.report.views import View

REASONS = {
    Flag.SKY: "sky",
    Flag.UNPLUGGED: "unplugged",
    Flag.NO_DATA: "without data",
    Flag.TOO_SHORT: "too short",
}
LISTED = 10  # a run of no more spectra than this prints each


@dataclass
class Tally:
    """What a run found, as plain data that can wait in a file."""

    counts: dict[str, int] = field(default_factory=dict)  # files, spectra, and the REASONS
    finds: dict[str, int] = field(default_factory=dict)  # by "singular/plural"
    verdicts: list[str] = field(default_factory=list)
    assumed: dict[str, int] = field(default_factory=dict)  # by the readers, for how many spectra

    @classmethod
    def of(
        cls, inputs: np.ndarray, views: Sequence[View], tables: Mapping[str, np.ndarray]
    ) -> "Tally":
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
        return tally

    def absorb(self, other: "Tally") -> None:
        self.counts, self.finds = _sum(self.counts, other.counts), _sum(self.finds, other.finds)
        self.assumed = _sum(self.assumed, other.assumed)
        self.verdicts = self.verdicts + other.verdicts if self.counts["spectra"] <= LISTED else []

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
        return [text, *self.verdicts, *told]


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
