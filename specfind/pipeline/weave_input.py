"""The spectra of one WEAVE observation, selected and prepared as APS asks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from specfind.errors import ConfigError, InputError
from specfind.io.fits import open_fits
from specfind.io.weave import Preparation, WeaveReader, both_arms, camera_of, fibre_table, read_arm
from specfind.spectra import Spectra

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
    paths: Sequence[Path], selection: Selection, preparation: Preparation, masking: Masking
) -> list[Spectra]:
    for option, values in (("--wlranges", masking.ranges), ("--arms_ratio", masking.ratios)):
        if values and len(values) != len(paths):
            raise ConfigError(f"{option} needs one entry for each of the {len(paths)} --infiles")
    arms, seen = [], dict[str | None, object]()
    for place, path in enumerate(paths):
        with open_fits(path) as file:
            if not WeaveReader().recognises(file):
                raise InputError("is not a WEAVE L1 file of fibre spectra")
            camera, block = camera_of(file), file.header.get("OBID")
            if camera in seen or any(other != block for other in seen.values()):
                raise InputError(f"is not the other arm of {paths[0]}: OBID or CAMERA is wrong")
            seen[camera], arm = block, read_arm(file, preparation)
            arm = arm[_selected(fibre_table(file, len(arm)), arm.ids, selection)]
            grating = str(file.header.get("VPH") or "LowRes").strip().upper()
        bands = [*UNSAFE.get((grating, camera), ()) * masking.unsafe, *TELLURIC * masking.telluric]
        if masking.ranges:
            bands += [(0, masking.ranges[place][0]), (masking.ranges[place][1], np.inf)]
        for low, high in bands:
            arm.ivar[:, (arm.wave > low) & (arm.wave < high)] = 0
        if masking.ratios:
            arm.flux *= masking.ratios[place]
            arm.ivar /= masking.ratios[place] ** 2
        arms.append(Spectra(arm.wave, arm.flux, arm.ivar, arm.ids, arm.flags))
    return arms


def searched_spectra(arms: list[Spectra], join: bool, fill_gaps: bool) -> list[Spectra]:
    """The joined spectra, or each arm by itself; all with the same rows."""
    batches = [both_arms(arms)]
    if not join and len(arms) > 1:
        blanks = [Spectra(arm.wave, arm.flux, 0 * arm.ivar, arm.ids, arm.flags) for arm in arms]
        batches = [both_arms([arms[0], blanks[1]]), both_arms([blanks[0], arms[1]])]
    for batch in batches if fill_gaps else ():
        for flux, ivar in zip(batch.flux, batch.ivar, strict=True):
            if (known := ivar > 0).any():
                flux[~known] = np.interp(batch.wave[~known], batch.wave[known], flux[known])
    return batches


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
