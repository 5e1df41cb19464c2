"""The `redrock` stage: SQUEzE's finds, fitted again by the real redrock."""

import io
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from specfind.core.columns import FLAGS, Column, dtype_of
from specfind.core.constants import SDSS_STEP
from specfind.core.errors import ConfigError, InputError, first_line
from specfind.core.files import PathLike, checksum, listed
from specfind.core.flags import Flag
from specfind.core.spectra import Spectra, checked_spectra
from specfind.core.stages import option
from specfind.core.tables import blank_table
from specfind.io.fits import errors_naming
from specfind.io.outputs import OutputFile
from specfind.matching.rebinning import Rebinner, bin_of, bin_wave
from specfind.redrock.priors import priors_table, write_priors

# What the quasar templates cover at every redshift. One grid, so that they are rebinned once.
BINS = np.arange(*bin_of([3600.0, 10_000.0], SDSS_STEP))
WAVE = bin_wave(BINS, SDSS_STEP)
COEFFICIENTS = 10
COLUMNS = (
    Column("Z", "f8", "Redrock's redshift"),
    Column("ZERR", "f8", "1-sigma error of Z"),
    Column("ZWARN", "i8", "Redrock's warning bits"),
    Column("SPECTYPE", "U6", "Class of the best template"),
    Column("SUBTYPE", "U20", "Its subtype"),
    Column("CHI2", "f8", "Chi-squared of the fit"),
    Column("DELTACHI2", "f8", "Its lead over the next best redshift"),
    Column("NPIXELS", "i8", "Pixels that were fitted"),
    Column("NCOEFF", "i8", "How many of COEFF are used"),
    Column("COEFF", f"{COEFFICIENTS}f8", "Template coefficients"),
    FLAGS,
)
RESULT = dtype_of(COLUMNS)


@dataclass(frozen=True, kw_only=True)
class RedrockConfig:
    """The options of the `redrock` stage.

    templates: files or directories; by default RR_TEMPLATE_DIR. Only quasar templates are used.
    nminima: how many minima redrock refines.
    archetypes: a file or a directory of redrock's archetypes.
    processes: for redrock's own multiprocessing.
    """

    templates: str | os.PathLike[str] | Sequence[PathLike] | None = option(None, "MODELSUM")
    nminima: int = option(3, "NMINIMA")
    archetypes: str | os.PathLike[str] | None = option(None, "ARCHTYPE")
    processes: int = option(1, None)


class RedrockStage:
    """Refits SQUEzE's quasars with redrock, near their redshifts. Needs the `redrock` extra."""

    Config = RedrockConfig
    columns = COLUMNS
    needs = ("squeze",)

    def __init__(self, config: RedrockConfig) -> None:
        try:
            self._version = version("redrock")
        except PackageNotFoundError:
            raise ConfigError("redrock is not installed: pip install '.[redrock]'") from None
        sources = config.templates or os.environ.get("RR_TEMPLATE_DIR")
        if not sources:
            raise ConfigError("redrock needs its option `templates`, or RR_TEMPLATE_DIR")
        if min(config.nminima, config.processes) < 1:
            raise ConfigError("redrock's nminima and processes must be at least 1")
        if config.archetypes and not Path(config.archetypes).exists():
            raise InputError(f"{config.archetypes}: no such file or directory")
        self._files = [file for it in listed(sources) for file in _quasar_templates(Path(it))]
        self._nminima, self._processes = config.nminima, config.processes
        self._archetypes = str(config.archetypes) if config.archetypes else None

    def settings(self) -> dict[str, str | float | bool]:
        content = b"".join(Path(file).read_bytes() for file in self._files)
        return {"RRVER": self._version, "MODELSUM": checksum(content), "NMINIMA": self._nminima}

    def run(self, spectra: Spectra, earlier: Mapping[str, np.ndarray]) -> np.ndarray:
        """A row per spectrum; those that were not refitted are flagged NOT_SELECTED."""
        found = earlier["squeze"]
        return self.fit(checked_spectra(spectra), found, found["IS_QSO"], np.arange(len(spectra)))[
            0
        ]

    def fit(
        self,
        spectra: Spectra,
        found: np.ndarray,
        chosen: np.ndarray,
        targets: np.ndarray,
        scan: Path | None = None,
    ) -> tuple[np.ndarray, Any]:
        """Refit the chosen rows of a SQUEZE table, under these target ids.

        scan: a file of redrock's chi-squared scans, to be read in place of making them.
        Returns this stage's table, and redrock's own table of all minima.
        """
        result = blank_table(len(spectra), RESULT)
        result["FLAGS"] = spectra.flags | Flag.NOT_SELECTED
        priors = priors_table(targets[chosen], found[chosen])
        if not len(priors):
            return result, None
        row_of = dict(zip(targets.tolist(), range(len(targets)), strict=True))
        rows = [row_of[target] for target in priors["TARGETID"].tolist()]
        from redrock.zfind import zfind

        blamed = errors_naming(scan) if scan else nullcontext()
        with _quietly(), _old_spelling_of_nan(), TemporaryDirectory() as directory, blamed:
            write_priors(OutputFile(Path(directory, "priors.fits"), "priors"), priors)
            _, fits = zfind(
                _targets(spectra[rows], priors["TARGETID"]),
                self._templates,
                mp_procs=self._processes,
                nminima=self._nminima,
                archetypes=self._archetypes,
                priors=f"{directory}/priors.fits",  # the only way that it takes them
                chi2_scan=scan and str(scan),
            )
        for fit in fits[fits["znum"] == 0]:
            row = result[row_of[int(fit["targetid"])]]
            for name in (RESULT.names or ())[:-2]:
                row[name] = fit[name.lower()]
            coefficients = fit["coeff"][:COEFFICIENTS]
            row["COEFF"] = np.pad(coefficients, (0, COEFFICIENTS - len(coefficients)))
            row["FLAGS"] &= ~int(Flag.NOT_SELECTED)
        return result, fits

    def fitted_spectra(self, spectra: Spectra, fits: np.ndarray) -> tuple[np.ndarray, ...]:
        """The flux and ivar that redrock saw and its best model, each (n, pixels) on WAVE."""
        from redrock.igm import transmission_Lyman

        templates = {it.template.sub_type: it.template for it in self._templates}
        models = np.full((len(fits), len(WAVE)), np.nan)
        for model, fit in zip(models, fits, strict=True):
            if template := templates.get(fit["SUBTYPE"]):
                absorbed = transmission_Lyman(fit["Z"], WAVE, model=template.igm_model)
                model[:] = template.eval(fit["COEFF"], WAVE, fit["Z"]) * (
                    1 if absorbed is None else absorbed
                )
        return *_on_own_grid(spectra), models

    @cached_property
    def _templates(self) -> Any:
        from redrock.templates import load_dist_templates

        blank = _targets(Spectra(WAVE, np.ones(len(WAVE)), np.ones(len(WAVE))), [0])
        return load_dist_templates(blank.wavegrids(), self._files, mp_procs=self._processes)


@contextmanager
def _quietly() -> Iterator[None]:
    with redirect_stdout(io.StringIO()), np.errstate(all="ignore"):
        yield


@contextmanager
def _old_spelling_of_nan() -> Iterator[None]:
    """The top hat of redrock 0.21 uses np.NaN, which NumPy 2 lacks."""
    vars(np)["NaN"] = np.nan
    try:
        yield
    finally:
        vars(np).pop("NaN", None)


def _on_own_grid(spectra: Spectra) -> tuple[np.ndarray, np.ndarray]:
    binned = Rebinner(spectra.wave, step=SDSS_STEP)(spectra)
    flux, ivar = binned.on_bins(BINS)
    return flux * binned.noise[:, None], ivar / binned.noise[:, None] ** 2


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

    flux, ivar = _on_own_grid(spectra)
    blur = identity(len(WAVE), format="dia")  # quasar lines are far wider than any resolution
    arms = (Spectrum(WAVE, *pixels, blur, blur.tocsr()) for pixels in zip(flux, ivar, strict=True))
    return DistTargetsCopy([Target(int(it), [arm]) for it, arm in zip(ids, arms, strict=True)])
