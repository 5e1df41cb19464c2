"""What all figures share: their look, and how they are saved."""

import io
import textwrap
import warnings
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from specfind import __version__
from specfind.core.errors import ConfigError
from specfind.core.files import PathLike
from specfind.io.outputs import OutputFile

DOTS_PER_INCH = 150
HEADING_WIDTH = 120  # characters
INK, GREY, PALE = "#111111", "#777777", "#CFCFCF"
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.linewidth": 0.7,
    "axes.formatter.useoffset": False,
    "figure.titlesize": 10,
    "figure.labelsize": 9,
    "figure.constrained_layout.use": True,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "pdf.fonttype": 42,  # journals refuse the default, type 3
    "text.usetex": False,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
}


def styled() -> Any:
    """A context manager or decorator, which leaves the caller's own settings as they were."""
    return matplotlib.rc_context(STYLE)


def set_heading(figure: Figure, *lines: str) -> None:
    """It holds names from users' files, in which $ must not start a formula."""
    printable = ("".join(it if it.isprintable() else "?" for it in line) for line in lines)
    text = "\n".join(textwrap.fill(line, HEADING_WIDTH) for line in printable)
    figure.suptitle(text, x=0.01, ha="left", parse_math=False, linespacing=1.4)


def say(axes: Axes, text: str) -> None:
    """In a panel that has nothing to show."""
    axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", va="center", color=GREY)


def save_figures(
    path: PathLike, figures: Iterable[Figure], overwrite: bool = False, dpi: int | None = None
) -> None:
    """Save a PDF with a page for each figure, or a PNG of one.

    overwrite: replace a file of that name, if it holds figures that were saved so.
    """
    write_figures(OutputFile(Path(path), "plot", overwrite), figures, dpi)


@styled()
def write_figures(output: OutputFile, figures: Iterable[Figure], dpi: int | None = None) -> None:
    """Write figures as a command's output."""
    suffix, content, mark = output.path.suffix.lower(), io.BytesIO(), f"{output.mark} {__version__}"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # in a name; a box is drawn instead
        if suffix == ".pdf":
            with PdfPages(content, metadata={"CreationDate": None, "Creator": mark}) as pages:
                for figure in figures:
                    pages.savefig(figure, dpi=dpi or 2 * DOTS_PER_INCH)
        elif suffix == ".png" and len(listed := list(islice(figures, 2))) == 1:
            options: Any = {"dpi": dpi or DOTS_PER_INCH, "metadata": {"Software": mark}}
            listed[0].savefig(content, format="png", **options)
        else:
            raise ConfigError(f"{output.path}: must end in .pdf, or for one figure in .png")
    output.write(content.getvalue())
