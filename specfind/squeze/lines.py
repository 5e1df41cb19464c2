"""Emission lines, and the windows in which each is measured."""

import re
from dataclasses import dataclass

import numpy as np

from specfind.core.errors import ConfigError

METRIC_SUFFIXES = ("RATIO", "RATIO_SN", "RATIO2")
WINDOW_COLUMNS = ("START", "END", "BLUE_START", "BLUE_END", "RED_START", "RED_END")
MAX_LINES = 200


@dataclass(frozen=True)
class Line:
    """A line and its three windows, in rest-frame vacuum Angstrom."""

    name: str
    wave: float
    windows: tuple[float, ...]  # in the order of WINDOW_COLUMNS

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,15}", self.name) or self.name == "none":
            raise ConfigError(f"a line's name is up to 16 letters, digits and _, not '{self.name}'")
        ends = np.array(self.windows, float).reshape(3, 2)
        inside = ((ends >= 500) & (ends <= 12_000)).all() and 500 <= self.wave <= 12_000
        if not (inside and (ends[:, 0] < ends[:, 1]).all()):
            raise ConfigError(
                f"line '{self.name}' must lie within 500-12000 A, with its windows' ends in order"
            )


# Table 1 of the paper, in the order of upstream's columns.
PAPER_LINES = (
    Line("lyb", 1033.03, (1023, 1041, 998, 1014, 1050, 1100)),
    Line("lya", 1215.67, (1194, 1250, 1103, 1159, 1285, 1341)),
    Line("siiv", 1396.76, (1377, 1417, 1346, 1370, 1432, 1497)),
    Line("civ", 1549.06, (1515, 1575, 1449.5, 1494.5, 1603, 1668)),
    Line("civ_blue", 1549.06, (1515, 1549.06, 1449.5, 1494.5, 1603, 1668)),
    Line("civ_red", 1549.06, (1549.06, 1575, 1449.5, 1494.5, 1603, 1668)),
    Line("ciii", 1908.73, (1880, 1929, 1756, 1845, 1964, 2053)),
    Line("neiv", 2423.83, (2410, 2435, 2365, 2400, 2450, 2480)),
    Line("mgii", 2798.75, (2768, 2816, 2610, 2743, 2851, 2984)),
    Line("nev", 3426.84, (3415, 3435, 3375, 3405, 3445, 3480)),
    Line("oii", 3728.48, (3720, 3745, 3650, 3710, 3750, 3790)),
    Line("hb", 4862.68, (4800, 4910, 4700, 4770, 5030, 5105)),
    Line("oiii", 5008.24, (4990, 5020, 4700, 4770, 5030, 5105)),
    Line("ha", 6564.61, (6480, 6650, 6320, 6460, 6750, 6850)),
)
PAPER_TRIAL_LINES = ("lya", "civ", "ciii", "mgii", "hb", "ha")

# Troughs mark BALs, wings and cores tell broad lines from narrow ones, the forest and the
# breaks mark Lyman alpha, and Ca II and the break give away a galaxy.
DEFAULT_LINES = (
    *PAPER_LINES,
    Line("trough_1", 1549.06, (1524, 1542, 1425, 1455, 1690, 1730)),
    Line("trough_2", 1549.06, (1503, 1524, 1425, 1455, 1690, 1730)),
    Line("trough_3", 1549.06, (1470, 1503, 1425, 1455, 1690, 1730)),
    Line("forest", 1110.0, (1060, 1170, 1270, 1380, 1420, 1500)),
    Line("break", 4000.0, (4010, 4200, 3500, 3700, 3760, 3920)),
    Line("heii", 1640.42, (1620, 1675, 1590, 1620, 1685, 1730)),
    Line("aliii", 1859.0, (1840, 1875, 1780, 1830, 1950, 2000)),
    Line("feii", 2950.0, (2880, 2985, 2645, 2715, 3010, 3080)),
    Line("caii", 3950.0, (3925, 3980, 3880, 3920, 4000, 4070)),
    Line("hg", 4341.68, (4315, 4375, 4200, 4280, 4410, 4470)),
    Line("hb_wing", 4862.68, (4875, 4910, 4740, 4790, 5060, 5120)),
    Line("ha_blue", 6564.61, (6505, 6538, 6400, 6470, 6660, 6705)),
    Line("ha_red", 6564.61, (6600, 6635, 6400, 6470, 6660, 6705)),
    Line("ha_core", 6564.61, (6557, 6572, 6520, 6542, 6597, 6615)),
    Line("lya_break", 1215.67, (1175, 1205, 1220, 1240, 1240, 1262)),
    Line("lyb_forest", 980.0, (940, 1010, 1220, 1270, 1270, 1330)),
    Line("lyman_limit", 880.0, (850, 905, 1220, 1270, 1270, 1330)),
)
DEFAULT_TRIAL_LINES = (*PAPER_TRIAL_LINES, "oiii")


def metric_names(lines: tuple[Line, ...]) -> list[str]:
    """The names of each line's ratio, contrast and slope, in order."""
    return [f"{line.name.upper()}_{suffix}" for line in lines for suffix in METRIC_SUFFIXES]
