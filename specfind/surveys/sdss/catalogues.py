"""How SDSS's catalogues name a spectrum, and where they give its class and redshift."""

from collections.abc import Mapping

import numpy as np

from specfind.core.readers import CatalogueLayout

KEYS = (
    ("PLATE", "MJD", "FIBERID"),
    ("FIELD", "MJD", "CATALOGID"),
    ("FIELD", "MJD", "TARGET_INDEX"),
    ("FIELD", "MJD", "FIBERID"),  # DR18's spZbest
)
ALIASES = {"PLATEID": "PLATE", "FIBER": "FIBERID", "FIBER_ID": "FIBERID"}
GALAXY_TARGET = 0b1000_1111  # of BOSS_TARGET1: LOWZ and the kinds of CMASS
QUASAR_TARGET = sum(1 << bit for bit in (*range(10, 20), *range(40, 45)))


def _is_galaxy_target(cells: Mapping[str, np.ndarray]) -> np.ndarray:
    bits = np.maximum(cells.get("BOSS_TARGET1", 0), 0)
    galaxy, quasar = bits & GALAXY_TARGET != 0, bits & QUASAR_TARGET != 0
    for intent in (cells[name].astype(str) for name in ("OBJTYPE", "SOURCETYPE") if name in cells):
        galaxy, quasar = galaxy | (intent == "GALAXY"), quasar | (intent == "QSO")
    return galaxy & ~quasar


LAYOUTS = (
    # The quasar supersets, specObj and spAll; the class is 0 where nobody looked.
    CatalogueLayout(
        "CLASS_PERSON",
        ("Z_VI", "Z_PERSON", "Z_TRUE", "Z", "REDSHIFT"),
        quality=("Z_CONF_PERSON", "Z_CONF"),
        rank=0,
    ),
    # DR16Q: its inspected random sample, and then the quasars of the catalogue.
    CatalogueLayout(
        "IS_QSO_10K",
        ("Z_10K",),
        quality=("Z_CONF_10K",),
        class_names={"1": "QSO", "0": "OTHER"},
        needs=("RANDOM_SELECT",),
        applies=lambda cells: cells.get("RANDOM_SELECT", 1) == 1,
        rank=1,
    ),
    CatalogueLayout("IS_QSO_FINAL", ("Z",), class_names={"1": "QSO", "2": "", "-2": ""}, rank=2),
    # The pipeline often fits a noisy galaxy as a quasar, so BOSS fits its galaxies without them.
    CatalogueLayout(
        "CLASS_NOQSO",
        ("Z_NOQSO",),
        ("ZWARNING_NOQSO",),
        needs=("BOSS_TARGET1", "OBJTYPE", "SOURCETYPE"),
        applies=_is_galaxy_target,
    ),
)
