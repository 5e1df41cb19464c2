"""The `redrock` stage: SQUEzE's finds, fitted again by the real redrock."""

import io
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import cached_property
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np

from specfind.core.constants import SDSS_STEP
from specfind.core.errors import ConfigError, InputError, first_line
from specfind.core.files import checksum
from specfind.core.flags import Flag
from specfind.core.spectra import Spectra
from specfind.core.tables import blank_table
from specfind.matching.rebinning import Rebinner, bin_of, bin_wave
from specfind.redrock.priors import priors_table, write_priors

# What the quasar templates cover at every redshift. One grid, so that they are rebinned once.
BINS = np.arange(*bin_of([3600.0, 10_000.0], SDSS_STEP))
WAVE = bin_wave(BINS, SDSS_STEP)
COEFFICIENTS = 10
RESULT = np.dtype(
    [
        *(("Z", "f8"), ("ZERR", "f8"), ("ZWARN", "i8"), ("SPECTYPE", "U6"), ("SUBTYPE", "U20")),
        *(("CHI2", "f8"), ("DELTACHI2", "f8"), ("NPIXELS", "i8"), ("NCOEFF", "i8")),
        *(("COEFF", "f8", (COEFFICIENTS,)), ("FLAGS", "i4")),
    ]
)


class RedrockStage:
    """Refits SQUEzE's quasars with redrock, near their redshifts. Needs the `redrock` extra.

    templates: a file or a directory; by default RR_TEMPLATE_DIR. Only quasar templates are used.
    nminima: how many minima redrock refines.
    archetypes: a file or a directory of redrock's archetypes.
    processes: for redrock's own multiprocessing.
    """

    needs = ("squeze",)

    def __init__(
        self,
        *,
        templates: str | os.PathLike[str] | None = None,
        nminima: int = 3,
        archetypes: str | os.PathLike[str] | None = None,
        processes: int = 1,
    ) -> None:
        try:
            self._version = version("redrock")
        except PackageNotFoundError:
            raise ConfigError("redrock is not installed: pip install '.[redrock]'") from None
        source = templates or os.environ.get("RR_TEMPLATE_DIR")
        if not source:
            raise ConfigError("redrock needs its option `templates`, or RR_TEMPLATE_DIR")
        if min(nminima, processes) < 1:
            raise ConfigError("redrock's nminima and processes must be at least 1")
        if archetypes and not Path(archetypes).exists():
            raise InputError(f"{archetypes}: no such file or directory")
        self._files = _quasar_templates(Path(source))
        self._nminima, self._processes = nminima, processes
        self._archetypes = str(archetypes) if archetypes else None

    def settings(self) -> dict[str, str | float | bool]:
        content = b"".join(Path(file).read_bytes() for file in self._files)
        return {"RRVER": self._version, "MODELSUM": checksum(content), "NMINIMA": self._nminima}

    def run(self, spectra: Spectra, earlier: Mapping[str, np.ndarray]) -> np.ndarray:
        """A row per spectrum; those that were not refitted are flagged NOT_SELECTED."""
        found = earlier["squeze"]
        return self.fit(spectra, found, found["IS_QSO"], np.arange(len(spectra)))[0]

    def fit(
        self, spectra: Spectra, found: np.ndarray, chosen: np.ndarray, targets: np.ndarray
    ) -> tuple[np.ndarray, Any, Any]:
        """The table, then redrock's own scan and its table of all minima, by these target ids."""
        result = blank_table(len(spectra), RESULT)
        result["FLAGS"] = spectra.flags | Flag.NOT_SELECTED
        priors = priors_table(targets[chosen], found[chosen])
        if not len(priors):
            return result, None, None
        row_of = dict(zip(targets.tolist(), range(len(targets)), strict=True))
        rows = [row_of[target] for target in priors["TARGETID"].tolist()]
        from redrock.zfind import zfind

        old_nan = patch.object(np, "NaN", np.nan, create=True)  # for the top hat of redrock 0.21
        with _quietly(), old_nan, TemporaryDirectory() as directory:
            write_priors(Path(directory, "priors.fits"), priors, overwrite=False)
            scan, fits = zfind(
                _targets(spectra[rows], priors["TARGETID"]),
                self._templates,
                mp_procs=self._processes,
                nminima=self._nminima,
                archetypes=self._archetypes,
                priors=f"{directory}/priors.fits",  # the only way that it takes them
            )
        for fit in fits[fits["znum"] == 0]:
            row = result[row_of[int(fit["targetid"])]]
            for name in (RESULT.names or ())[:-2]:
                row[name] = fit[name.lower()]
            coefficients = fit["coeff"][:COEFFICIENTS]
            row["COEFF"] = np.pad(coefficients, (0, COEFFICIENTS - len(coefficients)))
            row["FLAGS"] &= ~int(Flag.NOT_SELECTED)
        return result, scan, fits

    @cached_property
    def _templates(self) -> Any:
        from redrock.templates import load_dist_templates

        blank = _targets(Spectra(WAVE, np.ones(len(WAVE)), np.ones(len(WAVE))), [0])
        return load_dist_templates(blank.wavegrids(), self._files, mp_procs=self._processes)


@contextmanager
def _quietly() -> Iterator[None]:
    with redirect_stdout(io.StringIO()), np.errstate(all="ignore"):
        yield


def _quasar_templates(source: Path) -> list[str]:
    from redrock.templates import find_templates

    try:
        with _quietly():
            files = find_templates(str(source)) if source.is_dir() else [str(source.resolve(True))]
    except Exception as error:  # it raises several kinds
        raise InputError(f"{source}: no redrock templates ({first_line(error)})") from None
    files = sorted(
        file for file in files if "qso" in Path(file).name.lower() or not source.is_dir()
    )
    if not files:
        raise InputError(f"{source}: holds no redrock quasar template")
    return files


def _targets(spectra: Spectra, ids: Sequence[int] | np.ndarray) -> Any:
    from redrock.targets import DistTargetsCopy, Spectrum, Target
    from scipy.sparse import identity

    binned = Rebinner(spectra.wave, step=SDSS_STEP)(spectra)
    flux, ivar = binned.on_bins(BINS)
    flux, ivar = flux * binned.noise[:, None], ivar / binned.noise[:, None] ** 2
    blur = identity(len(WAVE), format="dia")  # quasar lines are far wider than any resolution
    arms = (Spectrum(WAVE, *pixels, blur, blur.tocsr()) for pixels in zip(flux, ivar, strict=True))
    return DistTargetsCopy([Target(int(it), [arm]) for it, arm in zip(ids, arms, strict=True)])
