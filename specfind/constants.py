"""Facts that the search, the simulator and the scores share."""

from enum import IntEnum

SPEED_OF_LIGHT = 299_792.458  # km/s
SDSS_STEP = 1e-4  # a pixel, in log10 of the wavelength
RIGHT_VELOCITY = 6000.0  # km/s; a find closer than this to the truth is right
BRIGHT_SKY_LINES = (5578.9, 5891.6, 5897.6, 6302.0, 6365.5)  # [O I] and Na D; vacuum Angstrom
# The lines of a lensed source; [O II] is the middle of its doublet.
SOURCE_LINES = {
    "OII": 3728.48,
    "HG": 4341.68,
    "HB": 4862.68,
    "OIIIA": 4960.30,
    "OIIIB": 5008.24,
    "HA": 6564.61,
}
OII_DOUBLET = (3727.09, 3729.88)
LENS_GAP = 0.1  # in redshift; anything closer behind a galaxy is not counted as a source


class Kind(IntEnum):
    """What an object is, numbered as in the SDSS quasar catalogues' CLASS_PERSON."""

    UNKNOWN = 0
    STAR = 1
    QUASAR = 3
    GALAXY = 4
    BAL_QUASAR = 30
    SKY = -1


QUASAR_KINDS = (Kind.QUASAR, Kind.BAL_QUASAR)
