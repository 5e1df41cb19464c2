"""An example stage, which uses the results of an earlier one."""

from collections.abc import Mapping

import numpy as np

from specfind import Flag, Spectra


class WidthStage:
    """Measures a line's rest-frame equivalent width in each quasar."""

    needs = ("squeze",)

    def __init__(self, *, line: float = 1549.06, reach: float = 45.0) -> None:
        self.line, self.reach = line, reach

    def run(self, spectra: Spectra, earlier: Mapping[str, np.ndarray]) -> np.ndarray:
        quasars = earlier["squeze"]
        result = np.empty(len(spectra), [("WIDTH", "f4"), ("FLAGS", "i4")])
        result["WIDTH"], result["FLAGS"] = np.nan, spectra.flags | Flag.NOT_SELECTED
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
        return result
