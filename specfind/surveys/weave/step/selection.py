"""The spectra of one WEAVE observation, selected and prepared as APS asks."""

from collections.abc import Callable, Sequence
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
    arm_of,
    both_arms,
    fibre_table,
    read_arm,
)

Band = tuple[float, float]
# Where some fibre has its gap, or the arm ends, as APS masks them; by high resolution and arm.
UNSAFE: dict[tuple[bool, str | None], tuple[Band, ...]] = {
    (False, "BLUE"): ((3400, 3650), (5450, 5565), (5920, 6000)),
    (False, "RED"): ((5700, 5850), (7540, 7680), (9300, 9800)),
    (True, "BLUE"): ((3950, 4020), (4510, 4550), (4650, 4700)),
    (True, "GREEN"): ((4600, 4770), (5310, 5370), (5460, 5500)),
    (True, "RED"): ((5900, 6080), (6360, 6460), (6750, 6880)),
}
TELLURIC: tuple[Band, ...] = ((6850, 7000), (7160, 7340), (8130, 8350), (8940, 9545))


@dataclass(frozen=True)
class Selection:
    """Which fibres to search; an empty field selects all. An area is RA, DEC and arcseconds."""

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


def aps_ids(ids: np.ndarray) -> np.ndarray:
    """What APS calls each row: its fibre, or 1 for the one row of a supertarget."""
    return np.maximum(ids["FIBREID"], 1)


def prepared_arms(
    paths: Sequence[Path],
    selection: Selection,
    preparation: Preparation,
    masking: Masking,
    stack: ExitStack,
    note: Callable[[str], None],
) -> list[StoredSpectra]:
    """Open the arms of one observation, with only the selected fibres. `stack` closes them."""
    for option, values in (("--wlranges", masking.ranges), ("--arms_ratio", masking.ratios)):
        if len(values) not in (0, len(paths)):
            raise ConfigError(f"{option} needs one entry for each of the {len(paths)} --infiles")
    if any(kept and kept[0] >= kept[1] for kept in masking.ranges):
        raise ConfigError("--wlranges takes LOW,HIGH, with the lower wavelength first")
    arms, blocks, objects = [], dict[str | None, object](), dict[int, str]()
    for place, path in enumerate(paths):
        with errors_naming(path):
            file = FitsFile(path, stack)
            if not WeaveReader().recognises(file):
                raise InputError("is not a WEAVE L1 file of fibre spectra")
            if (colour := arm_of(file)) in blocks:
                raise InputError(f"is a second {str(colour).lower()} arm; give one of each")
            blocks[colour] = file.keywords.get("OBID")
            arm = blamed_on(read_arm(file, preparation), path)
            for fibre, name in arm.ids[["FIBREID", "CNAME"]].tolist():
                if name and objects.setdefault(fibre, name) != name:
                    raise InputError(f"has {name} where {paths[0]} has {objects[fibre]}")
            chosen = _selected(fibre_table(file, len(arm)), arm.ids, selection)
            is_high = "HIGH" in f"{file.keywords.get('VPH')} {file.keywords.get('MODE')}".upper()
        bands = [*UNSAFE.get((is_high, colour), ()) * masking.unsafe, *TELLURIC * masking.telluric]
        if masking.ranges and (kept := masking.ranges[place]):
            bands += [(0, kept[0]), (kept[1], np.inf)]
        ratio = masking.ratios[place] if masking.ratios else 1
        arms.append(_altered(arm, np.flatnonzero(chosen), bands, ratio))
    if len(set(blocks.values())) > 1:
        note(f"the files differ in OBID ({', '.join(map(str, blocks.values()))}), and are joined")
    if not any(map(len, arms)):
        note("the selection matches no fibre, so the product is empty")
    return arms


def searched_spectra(arms: list[StoredSpectra], join: bool, fill_gaps: bool) -> list[StoredSpectra]:
    """The joined spectra, or each arm by itself; all with the same rows."""
    searched = [both_arms(arms)]
    if not join and len(arms) > 1:
        blanks = [_altered(arm, np.arange(len(arm)), [(0, np.inf)], 1) for arm in arms]
        searched = [
            both_arms([*blanks[:at], arm, *blanks[at + 1 :]]) for at, arm in enumerate(arms)
        ]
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

    return StoredSpectra(arm.wave, arm.ids[kept], read, arm.instrument)


def _filled(spectra: StoredSpectra) -> StoredSpectra:
    def read(rows: np.ndarray) -> Pixels:
        pixels, wave = spectra.read(rows), spectra.wave
        for flux, ivar in zip(pixels.flux, pixels.ivar, strict=True):
            if (known := ivar > 0).any():
                flux[~known] = np.interp(wave[~known], wave[known], flux[known])
        return pixels

    return replace(spectra, read=read)


def _selected(table: dict[str, np.ndarray], ids: np.ndarray, selection: Selection) -> np.ndarray:
    chosen = ~np.isin(aps_ids(ids), selection.not_fibres)
    if selection.fibres:
        chosen &= np.isin(aps_ids(ids), selection.fibres)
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
