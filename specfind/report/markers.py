"""The lines that are marked on a spectrum, and how, in figures and on the page alike."""

from dataclasses import dataclass

import numpy as np

from specfind.core import sky
from specfind.core.lines import (
    BRIGHT_SKY_LINES,
    CA_H,
    CA_K,
    CA_TRIPLET,
    G_BAND,
    MERCURY_LINES,
    MG_B,
    N_II,
    NA_D,
    O_II_DOUBLET,
    S_II_DOUBLET,
    SOURCE_LINES,
)
from specfind.squeze.lines import PAPER_LINES

# Okabe and Ito's palette, which colour-blind readers can tell apart.
VERMILION, BLUE, GREEN, PURPLE = "#D55E00", "#0072B2", "#009E73", "#CC79A7"
ORANGE, SKY_BLUE = "#E69F00", "#56B4E9"
FAINTEST_AIRGLOW = 6  # on the scale of core.sky
ALPHA, BETA, GAMMA = (
    "\N{GREEK SMALL LETTER ALPHA}",
    "\N{GREEK SMALL LETTER BETA}",
    "\N{GREEK SMALL LETTER GAMMA}",
)
QUASAR_LABELS = {
    **{"lyb": f"Ly{BETA}", "lya": f"Ly{ALPHA}", "siiv": "Si IV", "civ": "C IV", "ciii": "C III]"},
    **{"mgii": "Mg II", "oii": "[O II]", "hb": f"H{BETA}", "oiii": "[O III]", "ha": f"H{ALPHA}"},
}
SOURCE_LABELS = {
    **{"OII": "[O II]", "HG": f"H{GAMMA}", "HB": f"H{BETA}"},
    **{"OIIIA": "[O III] 4960", "OIIIB": "[O III] 5008", "HA": f"H{ALPHA}"},
}


@dataclass(frozen=True)
class Markers:
    colour: str
    dashes: tuple[float, ...]  # so that they differ in grey too
    lines: dict[float, str]  # rest wavelength: label, which is blank beside a labelled neighbour


_EMISSION = {
    O_II_DOUBLET[0]: "[O II]",
    O_II_DOUBLET[1]: "",
    **{SOURCE_LINES[name]: SOURCE_LABELS[name] for name in ("HG", "HB", "HA")},
    SOURCE_LINES["OIIIA"]: "",
    SOURCE_LINES["OIIIB"]: "[O III]",
}
_ABSORPTION = {CA_K: "K", CA_H: "H", G_BAND: "G", MG_B: "Mg b", NA_D: "Na D"}

QUASAR_MARKERS = Markers(
    VERMILION,
    (),
    {it.wave: QUASAR_LABELS[it.name] for it in PAPER_LINES if it.name in QUASAR_LABELS},
)
SOURCE_MARKERS = Markers(VERMILION, (), _EMISSION)
OTHER_SOURCE_MARKERS = Markers(SKY_BLUE, (7, 2, 1.5, 2), _EMISSION)
GALAXY_MARKERS = Markers(
    BLUE,
    (5, 3),
    {**_EMISSION, **_ABSORPTION, N_II: "", S_II_DOUBLET[0]: "[S II]", S_II_DOUBLET[1]: ""},
)
SKY_MARKERS = Markers(GREEN, (1.5, 2), dict.fromkeys((*MERCURY_LINES, *BRIGHT_SKY_LINES), ""))
STAR_MARKERS = Markers(
    BLUE,
    (5, 3),
    {
        **_ABSORPTION,
        **{SOURCE_LINES[name]: SOURCE_LABELS[name] for name in ("HG", "HB", "HA")},
        **dict(zip(CA_TRIPLET, ("", "Ca II", ""), strict=True)),
    },
)
MARKERS = {
    "quasar": QUASAR_MARKERS,
    "source": SOURCE_MARKERS,
    "galaxy": GALAXY_MARKERS,
    "star": STAR_MARKERS,
    "sky": SKY_MARKERS,
    "none": Markers(GREEN, (), {}),
}


def oh_forest() -> np.ndarray:
    """The wavelengths of the night sky's bright OH lines, whose residuals can mimic a source."""
    waves, strengths = sky.sky_lines()
    return waves[(strengths > FAINTEST_AIRGLOW) & ~np.isin(waves, list(sky.ATOMIC_LINES))]
