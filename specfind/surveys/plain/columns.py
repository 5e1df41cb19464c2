"""What a column of a spectrum holds, by its name, and in which unit."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

WAVE, FLUX, MASK, ERROR = "wave", "flux", "mask", "error"  # the last: sigma, variance or ivar
ROLES = {
    "ivar": r"\b(IVAR|INVVAR|INV VAR|INVERSE VAR(IANCE)?|FLUXIVAR|WEIGHT)\b",
    "variance": r"\b(VAR|VARIANCE|FLUXVAR)\b",
    "sigma": r"\b(SIGMA|SIG|STD|STDEV|STDDEV|FLUXSIG)\b",
    ERROR: r"\b((FLUX|F|FLAM)?(ERR|ERROR|UNC|UNCERTAINTY|NOISE)S?|[DE] ?(FLUX|F|FLAM)|E|STAT)\b",
    MASK: r"\b((AND ?)?MASK|QUAL|QUALITY|DQ|FLAGS?|BADPIX)\b",
    FLUX: r"\b(FLUX(ES|DENSITY)?|F ?LAM(BDA)?|F ?NU|F|FL|SPEC|SPECTRUM|COUNTS?|INTENSITY)\b",
    WAVE: r"\b((OBS|A|V)?(WAVE(LENGTH)?S?|WAV|WVL|WL|LAM(BDA)?)|W|LOG(LAM|WAVE)|SPECTRAL AXIS)\b",
}
OF_SOMETHING_ELSE = (
    r"\b(SKY|LINE|MODEL|CONT|CONTINUUM|NOSS|NOCALIB|OR ?MASK|DISP|RES|(AB)?MAG(NITUDE)?S?)\b"
)
AT_REST = r"(?i)rest|emit|[a-z]_?0$"
ANGSTROMS = {
    **dict.fromkeys(("A", "AA", "\u00c5", "ANG", "ANGSTROM", "ANGSTROMS", "0.1NM"), 1.0),
    **dict.fromkeys(("NM", "NANOMETER", "NANOMETERS", "NANOMETRE"), 10.0),
    **dict.fromkeys(("UM", "MICRON", "MICRONS", "\u039cM"), 1e4),
}
BRACKETED = r"[(\[](.*)[)\]]"


class Described(NamedTuple):
    """A column, with its name and unit as its file spells them."""

    values: np.ndarray
    name: str = ""
    unit: str = ""


def words_of(name: str) -> str:
    """A column's name as words in upper case, without a unit in brackets."""
    return " ".join(re.findall(r"[A-Z]+", re.sub(BRACKETED, "", name).upper()))


def unit_in(name: str) -> str:
    """The unit that a name carries: "wave (nm)" and "WAVE_NM" are both in nm."""
    bracketed = re.search(BRACKETED, name)
    return (
        bracketed[1]
        if bracketed
        else next((it for it in words_of(name).split()[1:] if it in ANGSTROMS), "")
    )


@lru_cache(1024)
def role_of(name: str) -> str | None:
    """One of ROLES, or None for a column that a search does not need."""
    words = words_of(name)
    role = next((role for role, pattern in ROLES.items() if re.search(pattern, words)), None)
    is_of_wave = role != WAVE and re.search(r"\b(WAVE|WAVELENGTH|WL)\b", words)
    return None if is_of_wave or re.search(OF_SOMETHING_ELSE, words) else role


def is_unknown(name: str) -> bool:
    """Whether a name says nothing of its column, as an object's name does."""
    return not role_of(name) and not re.search(rf"{OF_SOMETHING_ELSE}|SKIP", words_of(name))


def places_by_role(names: Sequence[str]) -> dict[str, int]:
    """Which column has each role. Of several, the plainest: FLUX before FLUX_CORRECTED."""
    order = sorted(range(len(names)), key=lambda at: _remoteness(names[at]))
    return {role: at for at in reversed(order) if (role := role_of(names[at]))}


def rivals_of_flux(names: Sequence[str]) -> list[str]:
    """The names that could be the flux equally well, if there are several; the first is taken."""
    fluxes = [name for name in names if role_of(name) == FLUX]
    plainest = [it for it in fluxes if _remoteness(it) == min(map(_remoteness, fluxes))]
    return plainest if len(plainest) > 1 else []


def _remoteness(name: str) -> tuple[bool, int]:
    return bool(re.search(AT_REST, name)), words_of(name).count(" ")


@lru_cache(64)
def parsed_unit(text: str) -> Any:
    """An astropy unit, or None if the text is none."""
    import warnings

    from astropy import units

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of several slashes, and other ways in which people write
        unit = units.Unit(text, parse_strict="silent")
    return None if isinstance(unit, units.UnrecognizedUnit) else unit
