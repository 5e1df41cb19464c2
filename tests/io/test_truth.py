import fitsio
import numpy as np
import pytest
from astropy.table import Table

from specfind import SpecfindError
from specfind.core.constants import Kind
from specfind.core.tables import make_table
from specfind.io.catalogue import Catalogue
from specfind.io.truth import Truth

IDS = make_table(PLATE=np.full(3, 7102), MJD=np.full(3, 56666), FIBERID=np.array([1, 2, 3]))
CLEAN = """PLATE,MJD,FIBERID,CLASS,Z
7102,56666,3,GALAXY,0.5
7102,56666,1,QSO,2.25
7102,56666,2,STAR,
"""
EXPECTED = [(Kind.QUASAR, 2.25), (Kind.STAR, 0), (Kind.GALAXY, 0.5)]


def matched(path, content, ids=IDS):
    if isinstance(content, str):
        path.write_text(content)
    else:
        fitsio.write(path, make_table(**{name: np.array(it) for name, it in content.items()}))
    return Truth.read([path]).match(ids)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.lower(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",\n", ",nan\n").replace(",", "   "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "My quasars, checked in May\n\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
        "# " + CLEAN + "# the end\n",
        CLEAN.replace("QSO", '"Quasar"').replace("7102", "7102.0").replace("FIBERID", "Fiber ID"),
    ],
)
def test_text_as_people_save_it(tmp_path, text):
    assert matched(tmp_path / "t.csv", text).labels[["KIND", "Z"]].tolist() == EXPECTED


@pytest.mark.parametrize("name", ["t.ecsv", "t.fits", "t.fits.gz"])
def test_tables_that_astropy_writes(tmp_path, name):
    Table.read(CLEAN, format="ascii.csv").write(tmp_path / name)
    assert Truth.read([tmp_path / name]).match(IDS).labels[["KIND", "Z"]].tolist() == EXPECTED


@pytest.mark.parametrize("confidence", ["Z_CONF_PERSON", "Z_CONF"])
def test_a_superset_gives_only_secure_visual_labels(tmp_path, confidence):
    table = {name: IDS[name] for name in IDS.dtype.names}
    table |= {
        "CLASS_PERSON": [30, 3, 0],
        confidence: [3, 2, -1],
        "Z_VI": [2.5, 1, -1],
        "Z": [9] * 3,
    }
    match = matched(tmp_path / "t.fits", table | {"ZWARNING": [4, 0, 0]})
    assert match.labels["KIND"].tolist() == [Kind.BAL_QUASAR, Kind.UNKNOWN, Kind.UNKNOWN]
    assert (match.labels["Z"][0], match.counts["insecure"]) == (2.5, 2)


def test_redrock_is_joined_on_exact_ids_and_its_warnings_count(tmp_path):
    targets = np.array([2**60 + 1, 2**60, -7, 5])
    table = {"TARGETID": targets, "SPECTYPE": ["QSO   ", "STAR", "GALAXY", "QSO"]}
    table |= {"Z": [2.0, 0, 0, 1], "ZWARN": [0, 16, 512, 1]}
    match = matched(tmp_path / "t.fits", table, make_table(TARGETID=targets[::-1]))
    assert match.labels["KIND"].tolist() == [Kind.SKY, Kind.UNKNOWN, Kind.STAR, Kind.QUASAR]


def test_unmatched_and_duplicate_rows_are_counted(tmp_path):
    extra = "7102,56666,1,QSO,2.25\n7102,56666,3,QSO,1.5\n1,2,3,STAR,0\n"
    ids = np.concatenate([IDS, IDS[:1], np.array([(9, 9, 9)], IDS.dtype)])
    match = matched(tmp_path / "t.csv", CLEAN + extra, ids)
    assert match.known.tolist() == [True, True, False, False, False]
    assert match.counts == {
        **{"unmatched_spectra": 1, "unmatched_truth": 1, "insecure": 0},
        **{"duplicate_truth": 2, "conflicting": 1, "duplicate_spectra": 1},
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no table with identifiers"),
        ("CLASS,Z\nQSO,2\n", "lacks the spectra's identifiers"),
        ("TARGETID,CLASS,Z\n1,QSO,2\n", "lacks the spectra's identifiers"),
        (CLEAN.replace("7102", "7103"), "matches none"),
        (CLEAN.partition("\n")[0], "matches none"),
        (CLEAN.replace("CLASS", "KIND"), "needs a class"),
        (CLEAN.replace("STAR", "AGN"), "'AGN'"),
        (CLEAN.replace("2.25", "two"), "not a number"),
        (CLEAN.replace("2.25", "2,25"), "line 3 has 6 cells"),
        (CLEAN.replace("7102", "7.1E+03"), "exact integer"),
    ],
)
def test_a_table_that_cannot_be_used_says_why(tmp_path, text, cause):
    with pytest.raises(SpecfindError, match=rf"t\.csv: .*{cause}"):
        matched(tmp_path / "t.csv", text)


def test_catalogue_columns_follow_the_identifiers(tmp_path):
    table = {name: IDS[name][:0:-1] for name in IDS.dtype.names}
    fitsio.write(tmp_path / "c.fits", make_table(**table, MAG=np.array([[30.0, 31], [20, 21]])))
    assert Catalogue([tmp_path / "c.fits"], ["MAG"]).names == ("MAG_0", "MAG_1")
    values = Catalogue([tmp_path / "c.fits"], ["MAG_1"]).values_for(IDS)
    np.testing.assert_array_equal(values["MAG_1"], [np.nan, 21, 31])
