"""Purity, completeness and redshift errors, as plain data that is ready for JSON."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from specfind.core.constants import QUASAR_KINDS, SPEED_OF_LIGHT, Kind
from specfind.core.statistics import area_under_roc, nmad, proportion, velocity_offset
from specfind.squeze.classifier import PAPER_SPLIT
from specfind.squeze.labels import right_find

THRESHOLDS = [step / 20 for step in range(1, 20)]
REDSHIFT_EDGES = (0, 0.5, 1, 1.5, 2.1, 2.5, 3, 4, None)
SNR_EDGES = (0, 1, 2, 4, 8, 16, None)


@dataclass(frozen=True)
class Finds:
    """What was reported and what is true, per spectrum."""

    selected: np.ndarray
    prob: np.ndarray
    z: np.ndarray
    kind: np.ndarray
    z_true: np.ndarray

    @cached_property
    def right(self) -> np.ndarray:
        """Whether each is a quasar at the reported redshift."""
        return right_find(self.z, self.kind, self.z_true)

    @cached_property
    def quasar(self) -> np.ndarray:
        """Whether each is truly a quasar."""
        return np.isin(self.kind, QUASAR_KINDS)

    def rates(
        self,
        selected: np.ndarray,
        reported: np.ndarray | bool = True,
        true: np.ndarray | bool = True,
    ) -> dict[str, Any]:
        """Purity among the `reported` and completeness among the `true`.

        A cut on the true redshift would hide every star from the purity.
        """
        hits = selected & self.right
        return {
            "purity": proportion(_count(hits & reported), _count(selected & reported)),
            "completeness": proportion(_count(hits & true), _count(self.quasar & true)),
        }


def brief_scores(finds: Finds) -> dict[str, Any]:
    """Purity, completeness, and the share that is right in each third of PROB."""
    calibration = []
    for third in range(3):
        inside = np.minimum(np.floor(finds.prob * 3), 2) == third
        calibration.append(
            {
                "from": third / 3,
                "to": (third + 1) / 3,
                "mean_prob": float(finds.prob[inside].mean()) if inside.any() else None,
                "right": proportion(_count(inside & finds.right), _count(inside)),
            }
        )
    return {**finds.rates(finds.selected), "calibration": calibration}


def evaluate(result: np.ndarray, kind: np.ndarray, z_true: np.ndarray) -> dict[str, Any]:
    """All the scores of a SQUEZE table, given a label for each row."""
    prob, z = np.ascontiguousarray(result["PROB"]), np.ascontiguousarray(result["Z"])
    finds = Finds(np.ascontiguousarray(result["IS_QSO"]), prob, z, kind, z_true)
    high, truly_high = z >= PAPER_SPLIT, z_true >= PAPER_SPLIT
    wrong, hits = finds.selected & ~finds.right, finds.selected & finds.right
    snr = result["SNR"].clip(0)
    return {
        "spectra": len(result),
        **brief_scores(finds),
        "balance": _balance(finds),
        "by_threshold": [
            {
                "threshold": threshold,
                **finds.rates(prob > threshold),
                "high_z": finds.rates(prob > threshold, high, truly_high),
            }
            for threshold in THRESHOLDS
        ],
        "by_redshift": _binned(finds, REDSHIFT_EDGES, z.clip(0), z_true),
        "by_snr": _binned(finds, SNR_EDGES, snr, snr),
        "contaminants": {
            "star": _count(wrong & (kind == Kind.STAR)),
            "galaxy": _count(wrong & (kind == Kind.GALAXY)),
            "sky": _count(wrong & (kind == Kind.SKY)),
            "quasar_at_wrong_z": _count(wrong & finds.quasar),
        },
        "velocity_offsets": {
            name: _spread(velocity_offset(result[name][hits], z_true[hits]))
            for name in ("Z", "Z_TRY")
        },
        "offsets_over_zerr": _spread(
            velocity_offset(z, z_true)[hits] / (SPEED_OF_LIGHT * result["ZERR"] / (1 + z))[hits]
        ),
        "bal_auc": _bal_auc(np.nan_to_num(result["PROB_BAL"]), kind),
    }


def _count(mask: np.ndarray) -> int:
    return int(np.count_nonzero(mask))


def _binned(
    finds: Finds, edges: tuple[float | None, ...], reported: np.ndarray, true: np.ndarray
) -> list[dict[str, Any]]:
    bins = []
    for low, high in pairwise(edges):
        inside = [(values >= low) & (values < (high or np.inf)) for values in (reported, true)]
        bins.append({"from": low, "to": high, **finds.rates(finds.selected, *inside)})
    return bins


def _balance(finds: Finds) -> dict[str, Any] | None:
    """Purity equals completeness where as many spectra are selected as there are quasars."""
    quasars = _count(finds.quasar)
    if not 0 < quasars < len(finds.prob):
        return None
    prob = np.nan_to_num(finds.prob).astype(np.float64)
    threshold = float(np.sort(prob)[[-quasars - 1, -quasars]].mean())
    return {"threshold": threshold, **finds.rates(prob > threshold)}


def _spread(values: np.ndarray) -> dict[str, float] | None:
    values = values[np.isfinite(values)]
    if not len(values):
        return None
    return {
        "count": len(values),
        "mean": float(values.mean()),
        "std": float(values.std()),
        "median": float(np.median(values)),
        "nmad": nmad(values),
    }


def _bal_auc(prob_bal: np.ndarray, kind: np.ndarray) -> float | None:
    bal, plain = prob_bal[kind == Kind.BAL_QUASAR], prob_bal[kind == Kind.QUASAR]
    return area_under_roc(bal, plain) if len(bal) and len(plain) else None
