"""Find quasars and strong gravitational lenses in optical survey spectra.

spectra = specfind.read("spPlate-1234-56789.fits")
result = specfind.stage("squeze").run(spectra)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from specfind.core.errors import SpecfindError
    from specfind.core.flags import Flag
    from specfind.core.spectra import Spectra
    from specfind.core.stages import stage
    from specfind.io.readers import read

__version__ = "0.1.1"
__all__ = ["Flag", "SpecfindError", "Spectra", "read", "stage"]

# Imported on first use, so that `specfind --help` does not wait for NumPy.
_HOMES = {
    "Flag": "core.flags",
    "SpecfindError": "core.errors",
    "Spectra": "core.spectra",
    "read": "io.readers",
    "stage": "core.stages",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'specfind' has no attribute '{name}'")
    return getattr(import_module(f"specfind.{_HOMES[name]}"), name)
