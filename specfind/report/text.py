"""Tables and figures as text."""

from collections.abc import Sequence
from typing import Any

Scores = dict[str, Any]


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """After an empty line."""
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    return [
        "",
        *(
            "   ".join(map(str.ljust, row, widths, strict=True)).rstrip()
            for row in (headings, *rows)
        ),
    ]


def percent(rate: Scores) -> str:
    if rate["value"] is None:
        return "-"
    counts = f"{rate['count']:,} of {rate['of']:,}"
    return f"{100 * rate['value']:.1f} +- {100 * rate['error']:.1f}% ({counts})"


def span(scores: Scores) -> str:
    return f"{scores['from']:.2g}" + (f" to {scores['to']:.2g}" if scores["to"] else " and up")


def counted(count: int, singular: str, plural: str | None = None) -> str:
    """A number with its noun, such as "1,200 quasars"."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"
