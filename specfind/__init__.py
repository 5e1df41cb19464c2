"""Find quasars and strong gravitational lenses in optical survey spectra.

spectra = specfind.read("spPlate-1234-56789.fits")
result = specfind.stage("squeze").run(spectra)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from specfind import plot
    from specfind.core.columns import Column
    from specfind.core.errors import ConfigError, InputError, ModelError, OutputError, SpecfindError
    from specfind.core.flags import Flag
    from specfind.core.readers import CatalogueLayout, Reader
    from specfind.core.spectra import Instrument, Spectra, SpectraList
    from specfind.core.stages import Decision, Stage, option, stage
    from specfind.io.readers import read
    from specfind.io.truth import Truth
    from specfind.pipeline.evaluate import evaluate, mistakes
    from specfind.pipeline.viewed_results import Results
    from specfind.report.answers import best_fit

__version__ = "0.2.0"
__all__ = [
    "CatalogueLayout", "Column", "ConfigError", "Decision", "Flag", "InputError", "Instrument",
    "ModelError", "OutputError", "Reader", "Results", "SpecfindError", "Spectra", "SpectraList",
    "Stage", "Truth", "best_fit", "evaluate", "mistakes", "option", "plot", "read", "stage",
]  # fmt: skip

# Imported on first use, so that `specfind --help` does not wait for NumPy.
_HOMES = {
    "core.columns": ("Column",),
    "core.errors": ("ConfigError", "InputError", "ModelError", "OutputError", "SpecfindError"),
    "core.flags": ("Flag",),
    "core.readers": ("CatalogueLayout", "Reader"),
    "core.spectra": ("Instrument", "Spectra", "SpectraList"),
    "core.stages": ("Decision", "Stage", "option", "stage"),
    "io.readers": ("read",),
    "io.truth": ("Truth",),
    "pipeline.evaluate": ("evaluate", "mistakes"),
    "pipeline.viewed_results": ("Results",),
    "report.answers": ("best_fit",),
}


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("specfind.plot")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"specfind.{module}"), name)
    raise AttributeError(f"module 'specfind' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
