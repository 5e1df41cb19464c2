"""An example stage, which uses the results of an earlier one."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from specfind import Column, Decision, Flag, Spectra


@dataclass(frozen=True)
class WidthConfig:
    line: float = 1549.06  # rest wavelength, Angstrom
    reach: float = 45.0  # to each side of it
    strong: float = 30.0  # the equivalent width above which a line is strong


class WidthStage:
    """Measures a line's rest-frame equivalent width in each quasar, and selects the strong."""

    Config = WidthConfig
    needs = ("squeze",)
    columns = (
        Column("IS_STRONG", "?", "A quasar whose line is strong"),
        Column("P_STRONG", "f4", "The quasar's probability if so, and otherwise 0"),
        Column("Z", "f8", "The quasar's redshift"),
        Column("WIDTH", "f4", "Rest-frame equivalent width", "Angstrom"),
        Column("FLAGS", "i4", "Bits of specfind.Flag"),
    )
    decision = Decision("emitter", "emitters", "IS_STRONG", "P_STRONG", "Z", ("QSO", "BAL_QSO"))

    def __init__(self, config: WidthConfig) -> None:
        self.line, self.reach, self.strong = config.line, config.reach, config.strong

    def run(self, spectra: Spectra, earlier: Mapping[str, np.ndarray]) -> np.ndarray:
        quasars = earlier["squeze"]
        result = np.zeros(len(spectra), [column[:2] for column in self.columns])
        result["Z"], result["WIDTH"] = quasars["Z"], np.nan
        result["FLAGS"] = spectra.flags | Flag.NOT_SELECTED
        for row in np.flatnonzero(quasars["IS_QSO"]):
            offset = np.abs(spectra.wave / (1 + quasars["Z"][row]) - self.line)
            flux = spectra.flux[row]
            usable = (spectra.ivar[row] > 0) & np.isfinite(flux)
            inside = usable & (offset < self.reach)
            beside = usable & (offset > 2 * self.reach) & (offset < 3 * self.reach)
            if inside.any() and beside.any():
                result["WIDTH"][row] = (
                    2 * self.reach * (flux[inside].mean() / flux[beside].mean() - 1)
                )
                result["FLAGS"][row] = spectra.flags[row]
        result["IS_STRONG"] = result["WIDTH"] > self.strong
        result["P_STRONG"] = np.where(result["IS_STRONG"], quasars["PROB"], 0)
        return result
