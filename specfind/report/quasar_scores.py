"""SQUEzE's scores as text tables."""

from collections.abc import Sequence

from specfind.report.text import Scores, percent, span, table
from specfind.squeze.classifier import PAPER_SPLIT


def headline(scores: Scores) -> list[str]:
    return [
        f"Purity        {percent(scores['purity'])} selected are quasars at the right redshift",
        f"Completeness  {percent(scores['completeness'])} quasars are found",
    ]


def redshift_line(scores: Scores) -> list[str]:
    offsets = scores["velocity_offsets"]["Z"]
    if offsets is None:
        return []
    return [f"Redshifts     NMAD {offsets['nmad']:.0f} km/s, median {offsets['median']:+.0f} km/s"]


def full_report(scores: Scores) -> list[str]:
    lines = [f"{scores['spectra']:,} labelled spectra, selected by IS_QSO", *headline(scores)]
    lines += redshift_line(scores)
    kinds = ", ".join(
        f"{name.replace('_', ' ')} {n:,}" for name, n in scores["contaminants"].items()
    )
    lines.append(f"Contaminants  {kinds}")
    if scores["bal_auc"] is not None:
        lines.append(f"PROB_BAL      area under the ROC curve {scores['bal_auc']:.3f}")
    if balance := scores["balance"]:
        lines.append(
            f"Balance       purity meets completeness at PROB > {balance['threshold']:.3f}: "
            f"{percent(balance['purity'])}"
        )
    high = f"z >= {PAPER_SPLIT}"
    lines += table(
        ["PROB >", "purity", "completeness", f"purity, {high}", f"completeness, {high}"],
        [
            [f"{it['threshold']:.2f}", *_rates(it), *_rates(it["high_z"])]
            for it in scores["by_threshold"]
        ],
    )
    for title, key in (("redshift", "by_redshift"), ("S/N", "by_snr")):
        lines += table(
            [title, "purity", "completeness"], [[span(it), *_rates(it)] for it in scores[key]]
        )
    lines += table(
        ["PROB", "mean PROB", "right"],
        [
            [
                span(it),
                "-" if it["mean_prob"] is None else f"{it['mean_prob']:.3f}",
                percent(it["right"]),
            ]
            for it in scores["calibration"]
        ],
    )
    spreads = [(f"{name}, km/s", it, ".0f") for name, it in scores["velocity_offsets"].items()]
    spreads.append(("Z, in ZERR", scores["offsets_over_zerr"], ".2f"))
    statistics = ["mean", "std", "median", "nmad"]
    return lines + table(
        ["offset of", *statistics],
        [
            [name, *(format(it[key], form) for key in statistics)]
            for name, it, form in spreads
            if it
        ],
    )


def convergence_report(steps: Sequence[Scores]) -> list[str]:
    return table(
        ["training spectra", "quasars", "purity", "completeness"],
        [[f"{step['spectra']:,}", f"{step['quasars']:,}", *_rates(step)] for step in steps],
    )[1:]


def _rates(scores: Scores) -> list[str]:
    return [percent(scores["purity"]), percent(scores["completeness"])]
