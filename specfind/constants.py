"""Facts that the search, the simulator and the scores share."""

from enum import IntEnum

SPEED_OF_LIGHT = 299_792.458  # km/s
SDSS_STEP = 1e-4  # a pixel, in log10 of the wavelength
RIGHT_VELOCITY = 6000.0  # km/s; a find closer than this to the truth is right
BRIGHT_SKY_LINES = (5578.9, 5891.6, 5897.6, 6302.0, 6365.5)  # [O I] and Na D; vacuum Angstrom


class Kind(IntEnum):
    """What an object is, numbered as in the SDSS quasar catalogues' CLASS_PERSON."""

    UNKNOWN = 0
    STAR = 1
    QUASAR = 3
    GALAXY = 4
    BAL_QUASAR = 30
    SKY = -1


QUASAR_KINDS = (Kind.QUASAR, Kind.BAL_QUASAR)
