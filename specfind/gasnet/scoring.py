"""The lens finder's scores, as plain data that is ready for JSON."""

from itertools import pairwise
from typing import Any

import numpy as np

from specfind.core.constants import Kind
from specfind.core.statistics import area_under_roc, nmad, proportion

ROC_THRESHOLDS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999)
REDSHIFT_EDGES = (0, 0.3, 0.6, 0.8, 1, 1.2, 1.4, None)
STRENGTH_EDGES = (0, 6, 8, 10, 15, 20, 30, None)
PAPER_OUTLIER = 0.15  # in dz / (1 + z)
EXACT = 0.001


def brief_scores(result: np.ndarray, z_lens: np.ndarray, z_source: np.ndarray) -> dict[str, Any]:
    """Of a GASNET table. A true redshift is NaN where there is no galaxy, or no source."""
    lens, selected, galaxy = np.isfinite(z_source), result["IS_CANDIDATE"], np.isfinite(z_lens)
    return {
        "completeness": _share(selected, lens),
        "false_finds": _share(selected, ~lens),
        "z_source": _errors(result["Z_SOURCE"][lens & selected], z_source[lens & selected]),
        "z_lens": _errors(result["Z_LENS"][galaxy], z_lens[galaxy]),
    }


def evaluate(result: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """`labels` has KIND, Z, Z_SOURCE, SNR_SOURCE and SOURCE_KIND; the last two may be blank."""
    z_source, selected = labels["Z_SOURCE"].copy(), result["IS_CANDIDATE"].copy()  # contiguous
    lens, prob = np.isfinite(z_source), np.nan_to_num(result["P_LENS"])
    kinds = [kind for kind in np.unique(labels["SOURCE_KIND"][lens]).tolist() if kind]
    return {
        "spectra": len(result),
        **brief_scores(
            result, np.where(labels["KIND"] == Kind.GALAXY, labels["Z"], np.nan), z_source
        ),
        "auc": area_under_roc(prob[lens], prob[~lens]) if 0 < lens.sum() < len(lens) else None,
        "roc": [
            {
                "threshold": threshold,
                "completeness": _share(prob > threshold, lens),
                "false_finds": _share(prob > threshold, ~lens),
            }
            for threshold in ROC_THRESHOLDS
        ],
        "by_source_redshift": _binned(selected, z_source, REDSHIFT_EDGES),
        "by_strength": _binned(
            selected, np.where(lens, labels["SNR_SOURCE"], np.nan), STRENGTH_EDGES
        ),
        "by_kind": {
            it: _share(selected, lens & (labels["SOURCE_KIND"] == it)) for it in kinds[:50]
        },
    }


def _share(selected: np.ndarray, among: np.ndarray) -> dict[str, float | None]:
    return proportion(int((selected & among).sum()), int(among.sum()))


def _binned(
    selected: np.ndarray, values: np.ndarray, edges: tuple[float | None, ...]
) -> list[dict[str, Any]]:
    return [
        {
            "from": low,
            "to": high,
            "completeness": _share(selected, (values >= low) & (values < (high or np.inf))),
        }
        for low, high in pairwise(edges)
        if np.isfinite(values).any()
    ]


def _errors(z: np.ndarray, z_true: np.ndarray) -> dict[str, Any] | None:
    """The paper's Table 3. A redshift that was not measured counts as an outlier."""
    measured = np.isfinite(z)
    if not measured.any():
        return None
    offsets, everything = (z - z_true) / (1 + z_true), np.ones(len(z), bool)
    errors, spread = (z - z_true)[measured], z_true[measured].var()
    return {
        "mae": float(np.abs(errors).mean()),
        "mse": float((errors**2).mean()),
        "r2": float(1 - (errors**2).mean() / spread) if spread else None,
        "nmad": nmad(offsets[measured]),
        "outliers": _share(~(np.abs(offsets) <= PAPER_OUTLIER), everything),
        "within_0.001": _share(np.abs(offsets) <= EXACT, everything),
    }
