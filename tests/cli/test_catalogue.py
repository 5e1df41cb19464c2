import re
from pathlib import Path

import fitsio
import numpy as np
import pytest
from astropy.table import Table
from helpers import assert_same

import specfind
from specfind.core.tables import columns_of, make_table
from specfind.io.outputs import OutputFile
from specfind.io.products import read_product, write_product
from specfind.pipeline.lists import read_list

RELEASED = Path(__file__).parents[1] / "fixtures" / "0.1.1"


def changed(result, name, change):
    """A copy of a result, with a function applied to each table."""
    product = read_product(result)
    product.tables = {stage: change(table) for stage, table in product.tables.items()}
    write_product(OutputFile(Path(name), "run"), product)
    return name


def observed_again(table):
    table["PLATE"] += 1
    table["DEC"] += 0.6 / 3600
    table["SNR"] *= 2
    return table


def test_the_classes_are_the_true_ones(result, plate):
    table = specfind.Results(result).catalogue(plate[1])
    assert len(table) == (fitsio.read(plate[1], trim_strings=True)["CLASS"] != "SKY").sum()
    right = table["DISAGREEMENT"] == ""
    assert set(table["CLASS"][right]) == {"QSO", "GALAXY", "STAR"} and right.mean() > 0.88
    assert right[table["P_CLASS"] > 0.9].mean() > 0.96
    assert np.array_equal(table["Z"], table["Z"].round(5), equal_nan=True)
    assert np.array_equal(np.isfinite(table["PROB_BAL"]), table["CLASS"] == "QSO")
    assert all(re.fullmatch(r"J\d{6}\.\d\d[+-]\d{6}\.\d", name) for name in table["NAME"])


@pytest.mark.parametrize("name", ["c.fits", "c.csv", "c.ecsv"])
def test_every_format_holds_what_python_gives(cli, result, name):
    assert "sky or unplugged fibres left out" in cli("catalogue", result, "-o", name).out
    read, table = Table.read(name), specfind.Results(result).catalogue()
    assert tuple(read.colnames) == table.dtype.names
    for column, values in columns_of(table).items():
        blank = np.nan if values.dtype.kind == "f" else ""
        own = np.ma.filled(read[column].astype(float if blank != "" else str), blank)
        np.testing.assert_array_equal(own, values.astype(own.dtype), column)
    if name != "c.csv":
        assert read["RA"].unit == "deg"


def test_the_best_of_the_repeats_speaks(cli, result, found):
    quasar, lens = found["quasar"][0]["FIBERID"], found["lens"][0]["FIBERID"]

    def differently(table):
        if "Z" in table.dtype.names:
            table["Z"][quasar - 1] += 0.5
        else:
            table["IS_CANDIDATE"][lens - 1] = False
        return observed_again(table)

    both = specfind.Results(result, changed(result, "again.fits", differently))
    once, table = specfind.Results(result).catalogue(), both.catalogue()
    assert len(table) == len(once) and (table["N_OBS"] == 2).all()
    assert table["FIBERID"][~table["REPEATS_AGREE"]].tolist() == [quasar]
    assert table["FIBERID"][table["PLATE"] == once["PLATE"][0]].tolist() == [lens]

    every = both.catalogue(keep_repeats=True)
    assert len(every) == 2 * len(once) and set(every["NAME"]) == set(table["NAME"])
    assert_same(every[every["IS_BEST"]][list(table.dtype.names)], table)
    assert (
        "repeat" not in cli("catalogue", result, "again.fits", "--radius", 0.5, "-o", "c.csv").out
    )


def test_lenses_pages_and_grades_know_the_same_objects(cli, result, found, grade_file):
    both = specfind.Results(result, changed(result, "again.fits", observed_again))
    assert len(both.lenses()) == len(found["lens"])
    assert both.inspect("page.html", only="lenses").shown == len(found["lens"])

    lens = found["lens"][:1]
    opinions = (lens[0], "A"), (observed_again(lens.copy())[0], "C")
    files = [grade_file("Ana", "lens", *opinions), grade_file("Bo", "lens", (lens[0], "B"))]
    assert len(both.graded(files)) == 0
    (row,) = both.graded(files, keep_rejected=True)
    assert (row["SCORE"], sorted(row["GRADES"])) == ((6.5 + 7) / 2, ["A", "B", "C"])


def test_spectra_without_positions_keep_their_rows_and_names(cli, result):
    def nameless(table):
        names = np.array([f"=f{it}" for it in table["FIBERID"]])
        rest = {n: it for n, it in columns_of(table).items() if n not in table.dtype.names[:3]}
        return make_table(NAME=names, **rest | {"RA": 0 * table["RA"], "DEC": 0 * table["RA"]})

    both = specfind.Results(
        changed(result, "a.fits", nameless), changed(result, "b.fits", nameless)
    )
    table = both.catalogue()
    assert len(table) == 2 * len(specfind.Results(result).catalogue())
    assert np.isnan(table["RA"]).all() and (table["NAME"] == table["ID_NAME"]).all()
    cli("catalogue", "a.fits", "-o", "c.csv")
    assert Path("c.csv").read_text().splitlines()[1].startswith("'=f")

    mixed = specfind.Results(result, "a.fits")  # whose rows are blank in the other's identifiers
    cli("catalogue", result, "a.fits", "-o", "mixed.csv")
    header, first, *_, last = Path("mixed.csv").read_text().splitlines()
    Path("two.csv").write_text("\n".join([header, last, first]))
    rows = [it.row for it in read_list("two.csv", mixed.product.first_table, "mixed")]
    assert rows[0] >= 200 > rows[1] and len(rows) == 2


@pytest.mark.parametrize("name", ["d.csv", "d.ecsv", "d.fits"])
def test_disagreements_go_to_plot(cli, result, found, pipeline, name):
    words = "--redshifts", pipeline, "--disagreements", name
    assert "2 disagreements" in cli("catalogue", result, "-o", "c.fits", *words).out
    figures = specfind.plot.spectrum_figures(result, listed=name)
    drawn = dict(zip(Table.read(name)["DISAGREEMENT"].tolist(), figures, strict=True))
    star, shifted = drawn["class"], drawn["redshift"]
    z = found["quasar"]["Z"][1]
    assert star.axes[2].get_title("left") == "pipeline: STAR"
    ours, _, theirs, _ = shifted.axes
    assert ours.get_title("left").startswith(f"specfind: QSO at z = {z:.4f}")
    assert theirs.get_title("left") == f"pipeline: QSO at z = {z + 0.3:.4f}"
    assert float(ours.get_title("right").split()[-1]) < float(theirs.get_title("right").split()[-1])


def test_evaluate_names_its_mistakes(cli, result, found, pipeline):
    truth = Table.read(pipeline)
    star = next(it for it in specfind.Results(result).catalogue() if it["CLASS"] == "STAR")
    truth.add_row([star["PLATE"], star["MJD"], star["FIBERID"], "QSO", 1.5])
    truth.write("truth.csv")
    assert (
        "3 mistakes" in cli("evaluate", result, "--truth", "truth.csv", "--mistakes", "m.csv").err
    )
    wrong = specfind.mistakes(result, "truth.csv")
    assert list(zip(wrong["FIBERID"], wrong["DISAGREEMENT"], strict=True)) == [
        (found["quasar"]["FIBERID"][0], "false quasar"),
        (found["quasar"]["FIBERID"][1], "quasar at a wrong redshift"),
        (star["FIBERID"], "missed quasar"),
    ]
    assert "3 candidates" in cli("inspect", result, "--list", "m.csv", "-o", "p.html").out


def test_a_missed_lens_is_drawn_with_the_true_source(cli, result, plate, found):
    def missed(table):
        if "P_LENS" in table.dtype.names:
            table["IS_CANDIDATE"] = False
        return table

    cli("evaluate", changed(result, "r.fits", missed), "--truth", plate[1], "--mistakes", "m.fits")
    figure = next(specfind.plot.spectrum_figures("r.fits", only="lenses", listed="m.fits"))
    z = fitsio.read(plate[1])["Z_SOURCE"][found["lens"]["FIBERID"][0] - 1]
    assert f"truth: source at z = {z:.4f}" in figure.get_suptitle()


def test_the_best_fit_by_a_catalogues_name(cli, result):
    results = specfind.Results(result)
    row = next(it for it in results.catalogue() if it["CLASS"] == "STAR")
    fit = results.best_fit(row["NAME"])
    assert_same(fit, results.best_fit(row["FIBERID"]))
    assert np.nanstd(fit["RESIDUAL"] * fit["IVAR"] ** 0.5) == pytest.approx(1, abs=0.4)
    (figure,) = specfind.plot.spectrum_figures(results, row["NAME"])
    assert figure.axes[0].get_title("left").startswith("specfind: STAR")


def test_a_run_ends_with_the_classes_the_best_lenses_and_the_next_command(cli, plate, found):
    said = cli("run", plate[0], "-o", "my result.fits").out
    table = specfind.Results("my result.fits").catalogue()
    counts = (f"{(table['CLASS'] == it).sum()} {it}" for it in ("QSO", "GALAXY", "STAR"))
    assert f"Classes: {', '.join(counts)}" in said
    assert f"{(table['FLAGS'] != '').sum()} flagged" in said
    listed = re.findall(r"-(\d+)  lens candidate", said)
    assert listed == [str(it) for it in found["lens"]["FIBERID"][:3]]
    assert "Next: specfind catalogue 'my result.fits' -o" in said


def test_results_of_the_first_release_and_of_one_stage(cli, plate):
    call = cli("catalogue", RELEASED / "result.fits.gz", "-o", "old.fits")
    assert "cannot tell a STAR" in call.err and "GALAXY" in call.out
    cli(
        "run", plate[0], "--stages", "squeze", "--threshold", 1, "--quasars-only", "-o", "none.fits"
    )
    for name in ("empty.fits", "empty.ecsv"):
        assert "0 objects" in cli("catalogue", "none.fits", "-o", name).out
        assert len(Table.read(name)) == 0


def test_wrong_calls(cli, result, pipeline):
    call = "catalogue", result, "-o", "c.csv"
    assert cli(*call, "--radius", 60).failed_with(2, "radius", "10")
    assert cli(*call, "--disagreements", "d.csv").failed_with(2, "--redshifts")
    assert cli(*call, "--redshifts", pipeline, "--disagreements", "c.csv").failed_with(2, "both")
    page = "inspect", result, "-o", "p.html"
    Path("list.csv").write_text("PLATE,MJD,FIBERID\n9,9,9\n")
    assert cli(*page, "--list", "list.csv").failed_with(1, "list.csv", "name no spectrum")
    Path("list.csv").write_text("MJD,Y\n60000,9\n")
    assert cli(*page, "--list", "list.csv").failed_with(1, "list.csv", "do not tell")
    Path("list.csv").write_text("X,Y\n9,9\n")
    assert cli(*page, "--list", "list.csv").failed_with(1, "list.csv", "identifiers")
    assert cli(*page, "--id", 1, "--min-prob", 0.5).failed_with(2, "--min-prob")
    assert cli(*page, "--id", "J000000.00+000000.0").failed_with(1, "no spectrum")
