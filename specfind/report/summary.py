"""The few lines that a run prints."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from specfind.flags import NOT_SEARCHED, Flag
from specfind.tables import names_of

REASONS = {
    Flag.SKY: "sky",
    Flag.UNPLUGGED: "unplugged",
    Flag.NO_DATA: "without data",
    Flag.TOO_SHORT: "too short",
}
LISTED = 10  # a run of no more spectra than this prints each


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    few: list[np.ndarray] = field(default_factory=list)

    def add(self, tables: dict[str, np.ndarray], inputs: np.ndarray) -> None:
        self.counts["files"] += int(np.count_nonzero(inputs["N_SPECTRA"]))
        self.counts["spectra"] += int(inputs["N_SPECTRA"].sum())
        if "CANDIDATES" in tables:
            self.counts["trials"] += int(np.isfinite(tables["CANDIDATES"]["Z_TRY"]).sum())
        if "SQUEZE" in tables:
            table = tables["SQUEZE"]
            self.counts["quasars"] += int(table["IS_QSO"].sum())
            self.counts["not searched"] += int(np.count_nonzero(table["FLAGS"] & NOT_SEARCHED))
            for flag, reason in REASONS.items():
                self.counts[reason] += int(np.count_nonzero(table["FLAGS"] & flag))
            self.few = [*self.few, *table] if self.counts["spectra"] <= LISTED else []

    def lines(self) -> list[str]:
        counts = self.counts
        text = counted(counts["spectra"], "spectrum", "spectra")
        text += f" in {counted(counts['files'], 'file')}"
        if "trials" in counts:
            text += f": {counted(counts['trials'], 'trial redshift')}"
        if "quasars" in counts:
            text += f": {counted(counts['quasars'], 'quasar')}"
        if counts["not searched"]:
            reasons = ", ".join(f"{counts[why]:,} {why}" for why in REASONS.values() if counts[why])
            text += f"; {counts['not searched']:,} not searched ({reasons})"
        return [text, *(f"  {identity(row)}  {verdict(row)}" for row in self.few)]


def counted(count: int, singular: str, plural: str | None = None) -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def identity(row: np.ndarray) -> str:
    names = names_of(row)
    return "-".join(str(row[name]) for name in names[: names.index("RA") if "RA" in names else 1])


def verdict(row: np.ndarray) -> str:
    flags = f"  [{Flag(int(row['FLAGS'])).name}]" if row["FLAGS"] else ""
    if np.isnan(row["PROB"]):
        return f"not searched{flags}"
    if not row["IS_QSO"]:
        return f"not a quasar (PROB {row['PROB']:.3f}){flags}"
    error = "" if np.isnan(row["ZERR"]) else f" +- {row['ZERR']:.4f}"
    return f"quasar at z = {row['Z']:.4f}{error} (PROB {row['PROB']:.3f}){flags}"
