"""GaSNet's scores as text tables."""

from specfind.report.text import Scores, percent, span, table


def headline(scores: Scores) -> list[str]:
    return [
        f"Completeness  {percent(scores['completeness'])} lenses are candidates",
        f"False finds   {percent(scores['false_finds'])} other spectra are candidates",
    ]


def full_report(scores: Scores) -> list[str]:
    lines = [f"{scores['spectra']:,} labelled spectra, selected by IS_CANDIDATE", *headline(scores)]
    if scores["auc"] is not None:
        lines.append(f"P_LENS        area under the ROC curve {scores['auc']:.3f}")
    lines += table(
        ["P_LENS >", "completeness", "false finds"],
        [
            [f"{it['threshold']:g}", percent(it["completeness"]), percent(it["false_finds"])]
            for it in scores["roc"]
        ],
    )
    for title, rows in (
        (
            "source redshift",
            [[span(it), percent(it["completeness"])] for it in scores["by_source_redshift"]],
        ),
        ("source S/N", [[span(it), percent(it["completeness"])] for it in scores["by_strength"]]),
        ("source kind", [[kind, percent(rate)] for kind, rate in scores["by_kind"].items()]),
    ):
        lines += table([title, "completeness"], rows) if rows else []
    return lines + table(
        ["", "MAE", "R2", "NMAD", "outliers", "within 0.001 (1 + z)"],
        [
            [
                name.upper(),
                f"{it['mae']:.1e}",
                "-" if it["r2"] is None else f"{it['r2']:.4f}",
                f"{it['nmad']:.1e}",
                percent(it["outliers"]),
                percent(it["within_0.001"]),
            ]
            for name in ("z_source", "z_lens")
            if (it := scores[name])
        ],
    )
