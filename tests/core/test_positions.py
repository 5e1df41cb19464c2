import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from scipy.sparse.csgraph import connected_components

from specfind.core.positions import iau_names, object_codes, one_per_object, positions_of
from specfind.core.tables import make_table

ARCSEC = 1 / 3600


def places(*pairs):
    ra, dec = np.array(pairs, float).T
    return make_table(ROW=np.arange(len(ra)), RA=ra, DEC=dec)


@pytest.mark.parametrize("centre", [(0, 0.001), (180, 90), (10, -90), (359.9999, 60), (123, -45)])
def test_objects_are_those_that_astropy_links(centre):
    rng = np.random.default_rng(1)
    around = SkyCoord(*centre, unit="deg").directional_offset_by(
        rng.uniform(0, 2 * np.pi, 80), np.radians(9 * ARCSEC * rng.random(80) ** 0.5)
    )
    count, expected = connected_components(around[:, None].separation(around).arcsec < 1)
    codes = object_codes(around.ra.deg, around.dec.deg)
    assert 20 < count < 70
    assert np.array_equal(codes[:, None] == codes, expected[:, None] == expected)


def test_spectra_without_positions_are_never_merged():
    absent = [(np.nan, np.nan), (0, 0), (-9999, -9999), (10, np.inf), (10, 91)]
    table = places(*absent, *absent, (360, 5), (-0.5 * ARCSEC, 5))
    assert object_codes(*positions_of(table)).tolist() == [*range(11), 10]
    assert object_codes(*positions_of(table), radius=0).tolist() == [*range(12)]


def test_the_first_of_each_object_or_name_is_kept():
    table = places((1, 1), (2, 2), (1, 1 + 0.9 * ARCSEC), (np.nan, 0), (np.nan, 0), (1, 1.0006))
    table["ROW"][4] = 3
    assert one_per_object(table, np.array([2, 4, 0, 1, 3, 5])).tolist() == [2, 4, 1, 5]


def test_names_are_cut_off_and_not_rounded():
    table = places((188.7366, 12.58249), (359.999999, -0.00001), (15, 0.1), (360, -90), (0, 0))
    assert iau_names(*positions_of(table)).astype(str).tolist() == [
        "J123456.78+123456.9",
        "J235959.99-000000.0",
        "J010000.00+000600.0",
        "J000000.00-900000.0",
        "",
    ]
