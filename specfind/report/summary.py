"""The few lines that a run prints."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from specfind.core.flags import NOT_SEARCHED, Flag
from specfind.core.identifiers import row_names
from specfind.core.tables import names_of

REASONS = {
    Flag.SKY: "sky",
    Flag.UNPLUGGED: "unplugged",
    Flag.NO_DATA: "without data",
    Flag.TOO_SHORT: "too short",
}
FINDS = {"trials": "trial redshift", "quasars": "quasar", "lenses": "lens candidate"}
LISTED = 10  # a run of no more spectra than this prints each


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    few: list[tuple[np.ndarray, ...]] = field(default_factory=list)

    def add(self, batches: list[dict[str, np.ndarray]], files: list[tuple[Path, int]]) -> None:
        self.counts.update(files=len(files), spectra=sum(count for _, count in files))
        for tables in batches:
            self._count(tables)

    def absorb(self, other: "Tally") -> None:
        self.counts.update(other.counts)
        self.few = self.few + other.few if self.counts["spectra"] <= LISTED else []

    def _count(self, tables: dict[str, np.ndarray]) -> None:
        if "CANDIDATES" in tables:
            self.counts["trials"] += int(np.isfinite(tables["CANDIDATES"]["Z_TRY"]).sum())
        ours = [tables[name] for name in ("SQUEZE", "GASNET") if name in tables]
        ours = [table for table in ours if "SNR" in names_of(table)]  # or else the stage failed
        for table in ours:
            found = "quasars" if "IS_QSO" in names_of(table) else "lenses"
            self.counts[found] += int(
                table["IS_QSO" if found == "quasars" else "IS_CANDIDATE"].sum()
            )
        if ours:
            flags = ours[0]["FLAGS"]
            self.counts["not searched"] += int(np.count_nonzero(flags & NOT_SEARCHED))
            for flag, reason in REASONS.items():
                self.counts[reason] += int(np.count_nonzero(flags & flag))
                flags = flags[flags & flag == 0]  # each spectrum is counted once
            few = self.counts["spectra"] <= LISTED
            self.few = [*self.few, *zip(*ours, strict=True)] if few else []

    def lines(self) -> list[str]:
        counts = self.counts
        text = counted(counts["spectra"], "spectrum", "spectra")
        text += f" in {counted(counts['files'], 'file')}"
        found = [counted(counts[key], name) for key, name in FINDS.items() if key in counts]
        text += f": {', '.join(found)}" if found else ""
        if counts["not searched"]:
            reasons = ", ".join(f"{counts[why]:,} {why}" for why in REASONS.values() if counts[why])
            text += f"; {counts['not searched']:,} not searched ({reasons})"
        return [
            text,
            *(f"  {row_names(np.atleast_1d(rows[0]))[0]}  {verdict(*rows)}" for rows in self.few),
        ]


def counted(count: int, singular: str, plural: str | None = None) -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def verdict(*rows: np.ndarray) -> str:
    """What one spectrum is, from its row of each stage."""
    finds: list[str] = []
    for row in rows:
        is_squeze = "IS_QSO" in names_of(row)
        bits = Flag(int(row["FLAGS"])) & ~Flag.NOT_GALAXY
        flags = f" [{bits.name}]" if bits else ""
        if bits & NOT_SEARCHED:
            return "; ".join(finds) or f"not searched{flags}"
        if is_squeze and row["IS_QSO"]:
            error = "" if np.isnan(row["ZERR"]) else f" +- {row['ZERR']:.4f}"
            finds.append(f"quasar at z = {row['Z']:.4f}{error}, PROB {row['PROB']:.3f}{flags}")
        elif not is_squeze and row["IS_CANDIDATE"]:
            finds.append(
                f"lens candidate at z = {row['Z_LENS']:.4f}, source at {row['Z_SOURCE']:.4f}, "
                f"P_LENS {row['P_LENS']:.3f}{flags}"
            )
        elif not (is_squeze or finds or row["FLAGS"] & Flag.NOT_GALAXY):
            finds.append(f"galaxy at z = {row['Z_LENS']:.4f}")
    return "; ".join(finds) or "nothing found"
