import csv

import numpy as np
import pytest
from astropy.table import Table

from specfind.core.tables import make_table
from specfind.io import table_files
from specfind.io.outputs import OutputFile


def written(path, table, **decimals):
    table_files.write_table(OutputFile(path, "catalogue"), "T", table, {"TUNIT1": "deg"}, decimals)
    with path.open(newline="", encoding="utf-8") as file:
        return list(zip(*csv.reader(file), strict=False))


def test_numbers_are_written_as_python_writes_them(tmp_path, monkeypatch):
    monkeypatch.setattr(table_files, "CHUNK_ROWS", 7)
    rng = np.random.default_rng(0)
    x = np.round(rng.normal(size=40) * 10.0 ** rng.integers(-4, 9, 40), 3) + 0.0
    whole = np.append(rng.integers(-99, 99, 37), [-(2**63), 2**63 - 1, 0])
    table = make_table(X=x, FULL=x.astype("f4"), N=whole, BIG=whole.astype("u8"), B=whole > 0)
    table["X"][0] = table["FULL"][0] = np.nan
    fixed, full, *rest = (cells[1:] for cells in written(tmp_path / "t.csv", table, X=3))
    assert fixed == ("", *(f"{it:.3f}" for it in x[1:]))
    assert full == ("", *map(str, table["FULL"][1:]))
    assert rest == [tuple(map(str, table[name])) for name in ("N", "BIG", "B")]


@pytest.mark.parametrize("kind", [str, bytes])
def test_text_stays_text(tmp_path, kind):
    given = ["#1", 'a,"b"', "two\nlines", "=1+1", "-x", "", "plain"]
    table = make_table(NAME=np.array(given, kind), N=np.arange(7))
    expected = ["#1", 'a,"b"', "two\nlines", "'=1+1", "'-x", "", "plain"]
    assert list(written(tmp_path / "t.csv", table)[0][1:]) == expected
    written(tmp_path / "t.ecsv", table)
    column = Table.read(tmp_path / "t.ecsv")["NAME"]
    assert column.filled("").tolist() == expected and column.unit == "deg"
