"""The surveys' catalogues, as truth and as --redshifts."""

import pickle
import subprocess
import sys
from pathlib import Path

import fitsio
import numpy as np
import pytest

import specfind
from specfind.core.constants import Kind
from specfind.core.tables import columns_of, make_table
from specfind.io import raw_hdus, user_tables

Q, G, S, UNKNOWN = Kind.QUASAR, Kind.GALAXY, Kind.STAR, (Kind.UNKNOWN, None)
SDSS = {"PLATE": [5] * 4, "MJD": [6] * 4, "FIBERID": [1, 2, 3, 4]}
DESI = {"TARGETID": [2**60 + 1, 2**60, -7, 5]}
CATALOGUES = {
    "specObj": (
        SDSS,
        {
            **{
                "CLASS_PERSON": [0, 4, 3, 0],
                "Z_PERSON": [0, 0.3, 2, 0],
                "Z_CONF_PERSON": [0, 3, 1, 0],
            },
            **{"CLASS": ["QSO"] * 3 + ["STAR"], "Z": [1.5] * 4, "ZWARNING": [0] * 4},
            **{"CLASS_NOQSO": [" "] * 4, "Z_NOQSO": [0.0] * 4, "SOURCETYPE": ["GALAXY"] * 4},
        },
        [(Q, 1.5), (G, 0.3), UNKNOWN, (S, 0)],
    ),
    "spAll": (
        SDSS,
        {
            **{"CLASS": ["QSO"] * 4, "Z": [1.5] * 4, "ZWARNING": [4, 0, 0, 0]},
            **{"CLASS_NOQSO": ["GALAXY"] * 4, "Z_NOQSO": [0.5] * 4, "ZWARNING_NOQSO": [0, 0, 0, 4]},
            **{
                "OBJTYPE": ["GALAXY", "NA", "QSO", "GALAXY"],
                "BOSS_TARGET1": [0, 1 << 7, 1 << 10, 2],
            },
        },
        [(G, 0.5), (G, 0.5), (Q, 1.5), UNKNOWN],
    ),
    "DR16Q": (
        SDSS,
        {
            **{"CLASS_PERSON": [30, 0, 0, 0], "Z_VI": [2.5, -1, -1, -1], "Z_CONF": [3, -1, -1, -1]},
            **{"RANDOM_SELECT": [0, 1, 0, 0], "IS_QSO_10K": [-1, 0, -1, -1]},
            **{"Z_10K": [-1.0] * 4, "Z_CONF_10K": [-1, 3, -1, -1]},
            **{"IS_QSO_FINAL": [1, 0, 1, -2], "Z": [2.4, 1, 1.1, 1], "ZWARNING": [0, 0, 4, 0]},
        },
        [(Kind.BAL_QUASAR, 2.5), (Kind.OTHER, 0), (Q, 1.1), UNKNOWN],
    ),
    "zcatalog": (
        DESI,
        {
            **{"SPECTYPE_BEST": ["QSO", "GALAXY", "QSO", "STAR"], "Z_BEST": [2, 0.7, 1, 0]},
            **{"ZWARN_BEST": [0, 0, 0, 0], "Z_CONF": [3, 3, 1, 3]},
            **{"SPECTYPE": ["GALAXY"] * 4, "Z": [0.1] * 4},
        },
        [(Q, 2), (G, 0.7), UNKNOWN, (S, 0)],
    ),
    "inspected": (
        DESI,
        {
            "VI_SPECTYPE": ["QSO", "GALAXY", "QSO", "STAR"],
            "VI_Z": [2, 0.7, 1, 0],
            "VI_QUALITY": [4, 2.5, 2.4, 3],
        },
        [(Q, 2), (G, 0.7), UNKNOWN, (S, 0)],
    ),
    "L2": (
        {"CNAME": [f"WVE_{number}" for number in range(4)]},
        {
            "APS_ID": [1, 2, 3, 4],
            "CLASS": ["QSO_HIZ", "QSO_LOZ", "GALAXY", "STAR"],
            "Z": [3, 1, 0.2, 0],
            "ZWARN": [0, 0, 4, 0],
        },
        [(Q, 3), (Q, 1), UNKNOWN, (S, 0)],
    ),
}


def table_of(cells):
    return make_table(**{name: np.array(values) for name, values in cells.items()})


@pytest.mark.parametrize("form", ["fits", "large", "csv"])
@pytest.mark.parametrize("name", CATALOGUES)
def test_each_row_is_read_by_the_right_columns(tmp_path, monkeypatch, name, form):
    ids, cells, expected = CATALOGUES[name]
    table, path = table_of(ids | cells)[::-1], tmp_path / "t"
    if form == "csv":
        path.write_text(
            "\n".join(",".join(map(str, it)) for it in (table.dtype.names, *table.tolist()))
        )
    else:
        fitsio.write(path, table)
    if form == "large":
        monkeypatch.setattr(user_tables, "LARGE_BYTES", 0)
        monkeypatch.setattr(raw_hdus, "CHUNK_BYTES", 2 * table.itemsize)
    truth = pickle.loads(pickle.dumps(specfind.Truth(path)))
    labels = truth.match(table_of(ids)).labels[["KIND", "Z"]].tolist()
    assert [(kind, None if np.isnan(z) else z) for kind, z in labels] == expected
    assert truth.match(table_of(ids)[[3, 0]]).labels["KIND"].tolist() == [
        expected[3][0],
        expected[0][0],
    ]


def test_redshifts_without_a_secure_row_say_so(cli, plate):
    truth = columns_of(fitsio.read(plate[1])) | {"ZWARNING": np.full(200, 4)}
    fitsio.write("z.fits", make_table(**truth))
    assert cli("run", plate[0], "--redshifts", "z.fits").failed_with(0, "z.fits", "no secure")


def test_directories_and_lists_of_tables(cli, plate, result):
    Path("list.txt").write_text(f"{plate[1]}\n")
    for source in (plate[1].parent, "@list.txt"):
        assert "200 labelled" in cli("evaluate", result, "--truth", source).out


def test_a_table_of_ten_gigabytes_is_read_in_part(tmp_path, plate):
    own, rows, path = fitsio.read(plate[1]), 2_600_000, tmp_path / "spAll.fits"
    wide = make_table(**columns_of(own), FILLER=np.zeros((len(own), 960), "f4"))
    fitsio.write(path, wide)
    with fitsio.FITS(path) as file:
        width, start = file[1].read_header()["NAXIS1"], file[1].get_offsets()["data_start"]
    content = path.read_bytes()
    with path.open("r+b") as stream:  # a hole takes no room on the disk
        stream.seek(content.index(b"NAXIS2  = ") + 10)
        stream.write(b"%20d" % rows)
        stream.truncate(start)
        stream.seek(start + width * (rows - len(own)))
        stream.write(content[start:][: width * len(own)])
        stream.truncate(-(-stream.tell() // 2880) * 2880)
    assert path.stat().st_size > 1e10
    words = ["run", str(plate[0]), "--redshifts", str(path), "-o", str(tmp_path / "r.fits")]
    script = (
        f"from specfind.cli import main; main({words}); print(open('/proc/self/status').read())"
    )
    status = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert int(status.partition("VmHWM:")[2].split()[0]) < 500_000
    given = fitsio.read(tmp_path / "r.fits", "GASNET")["Z_GIVEN"]
    assert np.allclose(given, own["Z"], atol=2e-3)
    path.unlink()
