"""What someone says that a spectrum is, and the model that goes with it."""

from typing import NamedTuple

import numpy as np

from specfind.core.errors import ConfigError, InputError
from specfind.core.spectra import Spectra, checked_spectra
from specfind.gasnet.best_fit import galaxy_flux, star_flux
from specfind.squeze.best_fit import quasar_flux

SOURCE = "SOURCE"  # not a class: emission lines behind a galaxy
MODELS = {"QSO": quasar_flux, "GALAXY": galaxy_flux, "STAR": star_flux}
LINES = {"QSO": "quasar", "GALAXY": "galaxy", "STAR": "star", SOURCE: "source"}


class Answer(NamedTuple):
    """A class and a redshift, and who gives them."""

    who: str
    name: str
    z: float
    probability: float = np.nan

    @property
    def lines(self) -> str:
        """The set of markers that belongs at its redshift."""
        return LINES.get(self.name, "none") if np.isfinite(self.z) else "none"

    @property
    def words(self) -> str:
        """Such as "pipeline: QSO at z = 2.1034"."""
        text = f"{self.who}: {'source' if self.name == SOURCE else self.name}"
        text += f" at z = {self.z:.4f}" if self.lines not in ("none", "star") else ""
        return text + (f", P = {self.probability:.3f}" if np.isfinite(self.probability) else "")

    def model(self, spectrum: Spectra) -> np.ndarray:
        """The best fit to a spectrum, on its pixels; all NaN for an answer that has no model."""
        if self.name in MODELS:
            return best_fit(spectrum, self.name, self.z)
        return np.full(len(spectrum.wave), np.nan)


def best_fit(spectrum: Spectra, object_class: str, z: float = 0.0) -> np.ndarray:
    """Fit one spectrum as a "QSO", a "GALAXY" or a "STAR" at the redshift `z`.

    Returns the model's flux at each of `spectrum.wave`, in the spectrum's unit: the shipped
    templates of that class on the spectrum's own smooth continuum. It is NaN beyond the data, and
    everywhere if the templates do not reach that redshift.
    """
    if len(spectrum := checked_spectra(spectrum)) != 1:
        raise InputError(f"best_fit takes one spectrum, such as spectra[0], not {len(spectrum):,}")
    if object_class not in MODELS:
        raise ConfigError(f"the class must be {', '.join(MODELS)}, not {object_class!r}")
    return MODELS[object_class](spectrum.with_sound_noise(), float(z))
