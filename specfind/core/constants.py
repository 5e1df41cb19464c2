"""Facts that the search, the simulator and the scores share."""

from enum import IntEnum

SPEED_OF_LIGHT = 299_792.458  # km/s
SDSS_STEP = 1e-4  # a pixel, in log10 of the wavelength
RIGHT_VELOCITY = 6000.0  # km/s; a find closer than this to the truth is right
LENS_GAP = 0.1  # in redshift; anything closer behind a galaxy is not counted as a source


class Kind(IntEnum):
    """What an object is, numbered as in the SDSS quasar catalogues' CLASS_PERSON."""

    UNKNOWN = 0
    STAR = 1
    QUASAR = 3
    GALAXY = 4
    BAL_QUASAR = 30
    SKY = -1
    OTHER = 2  # ours: neither quasar, galaxy nor star, such as a supernova


QUASAR_KINDS = (Kind.QUASAR, Kind.BAL_QUASAR)
