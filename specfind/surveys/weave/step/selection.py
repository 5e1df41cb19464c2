"""The spectra of one WEAVE observation, selected and prepared as APS asks."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from specfind.core.errors import ConfigError, InputError
from specfind.io.fits import FitsFile, errors_naming
from specfind.io.readers import blamed_on
from specfind.io.stored import Pixels, StoredSpectra
from specfind.surveys.weave.reader import (
    Preparation,
    WeaveReader,
    both_arms,
    camera_of,
    fibre_table,
    read_arm,
)

Band = tuple[float, float]
# Where some fibre has its gap, or the arm ends; by VPH and camera.
UNSAFE: dict[tuple[str, str | None], tuple[Band, ...]] = {
    ("LOWRES", "BLUE"): ((3400, 3650), (5450, 5565), (5920, 6000)),
    ("LOWRES", "RED"): ((5700, 5850), (7540, 7680), (9300, 9800)),
    ("HIGHRES1", "BLUE"): ((4510, 4550),),
    ("HIGHRES2", "BLUE"): ((5310, 5370),),
    ("HIGHRES1", "RED"): ((6360, 6460),),
}
TELLURIC: tuple[Band, ...] = ((6850, 7000), (7160, 7340), (8130, 8350), (8940, 9545))


@dataclass(frozen=True)
class Selection:
    """An empty field selects everything. An area is RA and DEC in degrees, and arcseconds."""

    fibres: Sequence[int]
    not_fibres: Sequence[int]
    surveys: Sequence[str]
    classes: Sequence[str]
    areas: Sequence[Sequence[float]]
    not_areas: Sequence[Sequence[float]]


@dataclass(frozen=True)
class Masking:
    ranges: Sequence[Sequence[float]]  # per file, or none
    ratios: Sequence[float]  # per file, or none
    unsafe: bool
    telluric: bool


def prepared_arms(
    paths: Sequence[Path],
    selection: Selection,
    preparation: Preparation,
    masking: Masking,
    stack: ExitStack,
) -> list[StoredSpectra]:
    """The files are closed with `stack`."""
    for option, values in (("--wlranges", masking.ranges), ("--arms_ratio", masking.ratios)):
        if values and len(values) != len(paths):
            raise ConfigError(f"{option} needs one entry for each of the {len(paths)} --infiles")
    arms, seen = [], dict[str | None, object]()
    for place, path in enumerate(paths):
        with errors_naming(path):
            file = FitsFile(path, stack)
            if not WeaveReader().recognises(file):
                raise InputError("is not a WEAVE L1 file of fibre spectra")
            camera, block = camera_of(file), file.keywords.get("OBID")
            if camera in seen or any(other != block for other in seen.values()):
                raise InputError(f"is not the other arm of {paths[0]}: OBID or CAMERA is wrong")
            seen[camera], arm = block, blamed_on(read_arm(file, preparation), path)
            chosen = _selected(fibre_table(file, len(arm)), arm.ids, selection)
            grating = str(file.keywords.get("VPH") or "LowRes").strip().upper()
        bands = [*UNSAFE.get((grating, camera), ()) * masking.unsafe, *TELLURIC * masking.telluric]
        if masking.ranges:
            bands += [(0, masking.ranges[place][0]), (masking.ranges[place][1], np.inf)]
        ratio = masking.ratios[place] if masking.ratios else 1
        arms.append(_altered(arm, np.flatnonzero(chosen), bands, ratio))
    return arms


def searched_spectra(arms: list[StoredSpectra], join: bool, fill_gaps: bool) -> list[StoredSpectra]:
    """The joined spectra, or each arm by itself; all with the same rows."""
    searched = [both_arms(arms)]
    if not join and len(arms) > 1:
        blanks = [_altered(arm, np.arange(len(arm)), [(0, np.inf)], 1) for arm in arms]
        searched = [both_arms([arms[0], blanks[1]]), both_arms([blanks[0], arms[1]])]
    return list(map(_filled, searched)) if fill_gaps else searched


def _altered(
    arm: StoredSpectra, kept: np.ndarray, masked: Sequence[Band], ratio: float
) -> StoredSpectra:
    spans = [slice(arm.wave.searchsorted(a, "right"), arm.wave.searchsorted(b)) for a, b in masked]

    def read(rows: np.ndarray) -> Pixels:
        flux, ivar, flags = arm.read(kept[rows])
        for span in spans:
            ivar[:, span] = 0
        if ratio != 1:
            flux *= ratio
            ivar /= ratio**2
        return Pixels(flux, ivar, flags)

    return StoredSpectra(arm.wave, arm.ids[kept], read)


def _filled(spectra: StoredSpectra) -> StoredSpectra:
    def read(rows: np.ndarray) -> Pixels:
        pixels, wave = spectra.read(rows), spectra.wave
        for flux, ivar in zip(pixels.flux, pixels.ivar, strict=True):
            if (known := ivar > 0).any():
                flux[~known] = np.interp(wave[~known], wave[known], flux[known])
        return pixels

    return replace(spectra, read=read)


def _selected(table: dict[str, np.ndarray], ids: np.ndarray, selection: Selection) -> np.ndarray:
    chosen = ~np.isin(ids["FIBREID"], selection.not_fibres)
    if selection.fibres:
        chosen &= np.isin(ids["FIBREID"], selection.fibres)
    for column, wanted in (("TARGSRVY", selection.surveys), ("TARGCLASS", selection.classes)):
        if wanted:
            if column not in table:
                raise InputError(f"its FIBTABLE has no {column} to select by")
            listed = [{name.strip() for name in cell.upper().split("|")} for cell in table[column]]
            chosen &= np.array([not names.isdisjoint(wanted) for names in listed], bool)
    for area in selection.areas:
        chosen &= _inside(ids, *area)
    for area in selection.not_areas:
        chosen &= ~_inside(ids, *area)
    return chosen


def _inside(ids: np.ndarray, ra: float, dec: float, radius: float) -> np.ndarray:
    d_ra, d_dec = np.radians(ids["RA"] - ra), np.radians(ids["DEC"] - dec)
    across = np.cos(np.radians(dec)) * np.cos(np.radians(ids["DEC"])) * np.sin(d_ra / 2) ** 2
    return np.sin(d_dec / 2) ** 2 + across <= np.sin(np.radians(radius / 3600) / 2) ** 2
