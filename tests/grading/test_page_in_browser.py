import csv
import json
from pathlib import Path

import fitsio
import numpy as np
import pytest

import specfind
from specfind.core.constants import SPEED_OF_LIGHT
from specfind.core.identifiers import identifiers_of
from specfind.core.tables import columns_of, make_table
from specfind.grading.html import candidate_entry, page_html
from specfind.grading.page_spectra import MAX_PIXELS
from specfind.io.outputs import OutputFile
from specfind.io.products import read_product, write_product
from specfind.report.stage_views import QuasarView
from specfind.report.trace import Trace
from specfind.squeze.columns import QUASAR

QUASARS = QuasarView("SQUEZE", QUASAR)
MARKUP = "</script><img src=x onerror=alert(1)><!--$x"
FORMULA = '=HYPERLINK("x") <b>é</b>'


@pytest.fixture
def visit(browser):
    """Opens a file offline, in a new profile. The page may raise no error, and fetch nothing."""
    contexts, troubles = [], []

    def open_page(path, script=""):
        contexts.append(browser.new_context(offline=True, viewport={"width": 1400, "height": 850}))
        tab, address = contexts[-1].new_page(), Path(path).resolve().as_uri()
        tab.set_default_timeout(15_000)
        tab.add_init_script(script)
        tab.on("pageerror", lambda error: troubles.append(error))
        tab.on("console", lambda message: troubles.append(message.text))
        tab.on("request", lambda it: it.url == address or troubles.append(it.url))
        tab.goto(address)
        press(tab)
        return tab

    yield open_page
    for context in contexts:
        context.close()
    assert troubles == []


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)
    tab.wait_for_function("() => !page || page.spectrum")


def export(tab, name):
    with tab.expect_download() as download:
        tab.click("#export")
    download.value.save_as(name)
    return json.loads(Path(name).read_text())


def column(tab, place):
    return tab.locator(f"tbody tr:visible td:nth-child({place})").all_text_contents()


def picture(tab):
    return tab.evaluate("[...document.querySelectorAll('#chart canvas')].map(c => c.toDataURL())")


def test_grades_survive_a_reload_and_make_the_catalogue(cli, visit, result, found):
    assert cli("inspect", result, "-o", "page.html").status == 0
    tab, lenses = visit("page.html"), found["lens"]
    tab.fill("#grader", "Ana")
    press(tab, "Enter", "d")

    before, marker = picture(tab), tab.evaluate("page.chart.markers[0].wave")
    press(tab, "Shift+ArrowRight", "ArrowLeft")
    stretch = np.exp(9 * 30 / SPEED_OF_LIGHT)
    assert tab.evaluate("page.chart.markers[0].wave") == pytest.approx(marker * stretch, abs=0.05)
    assert picture(tab) != before
    press(tab, "m")
    tab.keyboard.type("a bad column")  # and none of these letters grades
    press(tab, "Enter", "b", "a", "p", "p")

    tab.reload()
    assert column(tab, 6)[:4] == ["D", "B", "A", ""]
    assert tab.input_value("#comment") == "a bad column"
    assert tab.text_content("#progress").startswith("3 of")
    assert export(tab, "ana.json")["grader"] == "Ana"

    assert cli("grades", result, "--grades", "ana.json", "-o", "final.fits").status == 0
    final = fitsio.read("final.fits", "LENSES")
    assert final["FIBERID"].tolist() == lenses["FIBERID"][[2, 1]].tolist()
    assert final["P_TOTAL"] == pytest.approx(lenses["P_LENS"][[2, 1]] * [1, 0.7])
    corrected = [lenses["Z_SOURCE"][2], (1 + lenses["Z_SOURCE"][1]) * stretch - 1]
    assert final["Z_EYE"] == pytest.approx(corrected, abs=2e-5)
    assert final["COMMENTS"][1].strip() == "a bad column (Ana)"


def test_import_restores_grades_and_refuses_a_bad_file(cli, visit, result, found, grade_file):
    cli("inspect", result, "--only", "quasars", "-o", "page.html")
    tab, quasars = visit("page.html"), found["quasar"]
    opinion = {"z": 1.25, "class": "BAL_QSO", "comment": "trough"}
    path = grade_file("Bo", "quasar", (quasars[0], "B", opinion), (found["lens"][0], "A"))
    tab.set_input_files("#import-file", path)
    tab.wait_for_selector("text=Imported 1; left out 1")
    (exported,) = export(tab, "again.json")["grades"]
    assert exported.pop("shown")["z"] == pytest.approx(quasars["Z"][0], abs=1e-6)
    assert exported == json.loads(path.read_text())["grades"][0]

    bad = grade_file("Cy", "quasar", (quasars[1], "A"), (quasars[2], "E"))
    tab.set_input_files("#import-file", bad)
    tab.wait_for_selector("text=Cy.json: entry 2 is not a valid grade")
    with tab.expect_event("dialog") as question:  # before it replaces a grade
        tab.set_input_files("#import-file", grade_file("Di", "quasar", (quasars[0], "D")))
    question.value.dismiss()
    assert column(tab, 6)[:2] == ["B", ""]


def test_sorting_filtering_zooming_and_smoothing(cli, visit, result, found):
    cli("inspect", result, "-o", "page.html")
    tab, quasars = visit("page.html"), found["quasar"]
    tab.select_option("#kind-filter", "quasar")
    tab.click("th >> text='z'")
    assert column(tab, 4) == [f"{z:.3f}" for z in np.sort(quasars["Z"])]
    tab.click("tbody tr:visible >> nth=0")
    press(tab, "n")
    assert tab.text_content("#name") == column(tab, 1)[1]

    whole, box = tab.evaluate("page.chart.graph.xAxisRange()"), tab.locator("#chart").bounding_box()
    tab.mouse.move(box["x"] + 300, box["y"] + 100)
    tab.mouse.down()
    tab.mouse.move(box["x"] + 500, box["y"] + 100, steps=3)
    tab.mouse.up()
    zoomed, before = tab.evaluate("page.chart.graph.xAxisRange()"), picture(tab)
    assert whole[0] < zoomed[0] < zoomed[1] < whole[1]
    press(tab, "+")
    assert picture(tab) != before and tab.evaluate("page.chart.graph.xAxisRange()") == zoomed

    tab.select_option("#place-line", label="Click on C IV")
    tab.mouse.click(box["x"] + box["width"] / 2, box["y"] + 100)
    assert 1549.06 * (1 + float(tab.input_value("#z"))) == pytest.approx(np.mean(zoomed), abs=100)
    press(tab, "z")
    assert tab.evaluate("page.chart.graph.xAxisRange()") == whole
    press(tab, "c")
    tab.select_option("#grade-filter", "C")
    assert len(column(tab, 1)) == 1
    tab.fill("#search", "no such name")
    assert tab.is_visible("#no-match")


def test_the_page_shows_the_spectrum_that_was_read(cli, visit, result, found, plate):
    cli("inspect", result, "--only", "quasars", "-o", "page.html")
    tab = visit("page.html")
    trace = Trace.of(specfind.read(plate[0])[found["quasar"]["FIBERID"][0] - 1])
    wave, flux, noise, smooth = (
        np.array(tab.evaluate(f"Array.from(page.{name})"), float)
        for name in ("spectrum.wave", "spectrum.flux", "spectrum.noise", "fit.smooth")
    )
    assert np.array_equal(np.isnan(flux), trace.masked)
    assert np.abs(wave - trace.wave).max() < 0.001
    assert np.nanmax(np.abs(noise / trace.noise - 1)) < 0.012
    assert np.nanmax(np.abs(flux - trace.flux) / trace.noise) < 0.1
    assert np.nanmedian(np.abs(smooth - trace.smoothed(300)) / trace.noise) < 0.02


def array(tab, name):
    return np.array(tab.evaluate(f"Array.from(page.{name})"), float)


def has_colour(tab, selector, rgb):
    return tab.evaluate(
        """([selector, rgb]) => [...document.querySelectorAll(`${selector} canvas`)].some((it) => {
          const copy = new OffscreenCanvas(it.width, it.height).getContext("2d");
          copy.drawImage(it, 0, 0);
          const { data } = copy.getImageData(0, 0, it.width, it.height);
          const isAt = (at) => rgb.every((value, step) => Math.abs(data[at + step] - value) < 4);
          return data.some((_, at) => at % 4 == 0 && isAt(at));
        })""",
        [selector, rgb],
    )


def test_the_page_shows_the_model_and_the_residual(cli, visit, result, found, plate):
    row = found["lens"][0]
    cli("inspect", result, "--id", row["FIBERID"], "-o", "page.html")
    tab, spectrum = visit("page.html"), specfind.read(plate[0])[row["FIBERID"] - 1]
    trace = Trace.of(spectrum, specfind.best_fit(spectrum, "GALAXY", row["Z_LENS"]))
    left = trace.with_flux(trace.flux - trace.model)
    assert np.nanmax(np.abs(array(tab, "spectrum.models[0]") - trace.model) / trace.noise) < 0.1
    assert np.nanmedian(np.abs(array(tab, "fit.residual") - left.smoothed(70)) / trace.noise) < 0.03
    assert np.nanmedian(array(tab, "fit.band") / left.smoothed_noise(70)) == pytest.approx(1, 0.02)
    model, band = [230, 159, 0], [204, 121, 167]
    assert has_colour(tab, "#chart", model) and has_colour(tab, "#residual", band)
    assert has_colour(tab, "#close-ups", model) and has_colour(tab, "#close-ups", band)
    tab.evaluate("page.chart.graph.updateOptions({ dateWindow: [5000, 6000] })")
    assert tab.evaluate("page.residual.graph.xAxisRange()") == [5000, 6000]
    assert f"ra={row['RA']:.6f}&dec={row['DEC']:.6f}" in tab.get_attribute("#imaging", "href")


def test_a_list_of_disagreements_is_settled_on_the_page(cli, visit, result, found, pipeline):
    cli("catalogue", result, "-o", "c.fits", "--redshifts", pipeline, "--disagreements", "d.csv")
    assert "2 candidates" in cli("inspect", result, "--list", "d.csv", "-o", "page.html").out
    tab, z = visit("page.html"), found["quasar"]["Z"][1]
    names = ["-".join(identifiers_of(row).values()) for row in found["quasar"][:2]]
    tab.click(f"td >> text='{names[0]}'")
    ours, theirs = tab.locator("#answers button").all_text_contents()
    assert ours.startswith("specfind: QSO at z") and theirs == "pipeline: STAR"
    press(tab, "a")
    tab.click(f"td >> text='{names[1]}'")
    press(tab)
    scatter, before = np.nanstd(array(tab, "fit.residual")), picture(tab)
    press(tab, "o")
    assert tab.text_content("#answers [aria-pressed=true]") == f"pipeline: QSO at z = {z + 0.3:.4f}"
    assert np.nanstd(array(tab, "fit.residual")) > scatter and picture(tab) != before
    press(tab, "a")
    export(tab, "g.json")
    truth = specfind.Results(result).graded("g.json")
    assert truth["Z"] == pytest.approx([found["quasar"]["Z"][0], z + 0.3], abs=1e-5)


def test_the_doubtful_come_first_and_an_empty_fibre_can_be_shown(cli, visit, result):
    cli(
        "inspect",
        result,
        "--only",
        "quasars",
        "--min-prob",
        0.05,
        "--doubtful-first",
        "-o",
        "a.html",
    )
    sureness = np.abs(np.array(column(visit("a.html"), 3), float) - 0.5)
    assert (np.diff(sureness) > -1e-9).all() and sureness[0] < 0.45 < sureness[-1]
    table = specfind.Results(result).table("quasars")
    cli("inspect", result, "--id", table["FIBERID"][np.isnan(table["Z"])][0], "-o", "b.html")
    assert np.isnan(array(visit("b.html"), "fit.residual")).all()


@pytest.mark.parametrize("name", [MARKUP, "=1+1", -(2**63) + 1])
def test_names_and_comments_stay_exact_text(cli, visit, result, found, mocks, name):
    product = read_product(result)
    columns = columns_of(found["quasar"][:1])
    own = {key: values for key, values in columns.items() if key not in ("PLATE", "MJD", "FIBERID")}
    table = make_table(TARGID=np.array([name]), **own)
    product.tables = {"SQUEZE": table}
    write_product(OutputFile(Path("named.fits"), "run"), product)
    entry = candidate_entry(QUASARS, table[0], mocks[0][0])
    Path("page.html").write_text(page_html(MARKUP, [entry]))

    tab = visit("page.html")
    tab.fill("#comment", FORMULA)
    press(tab, "Enter", "a")
    tab.reload()
    assert (tab.text_content("h1"), tab.text_content("#name")) == (MARKUP, str(name))
    assert column(tab, 1) == [str(name)] and tab.locator("img, b").count() == 0
    assert export(tab, "g.json")["grades"][0]["comment"] == FORMULA
    assert cli("grades", "named.fits", "--grades", "g.json", "-o", "final.csv").status == 0
    (row,) = csv.DictReader(Path("final.csv").read_text().splitlines())
    assert row["TARGID"] == ("'=1+1" if name == "=1+1" else str(name))
    assert row["COMMENTS"] == f"'{FORMULA} (g.json)"


def test_500_long_spectra_make_a_small_page(visit, found, tmp_path):
    rng, pixels = np.random.default_rng(0), 2 * MAX_PIXELS
    noise = rng.lognormal(0, 0.3, pixels)
    spectrum = specfind.Spectra(np.linspace(3660, 9590, pixels), rng.normal(5, noise), noise**-2)
    entry = candidate_entry(QUASARS, found["quasar"][0], spectrum)
    path = tmp_path / "page.html"
    path.write_text(page_html("long", [{**entry, "id": {"ROW": str(row)}} for row in range(500)]))
    assert path.stat().st_size < 15e6
    assert len(array(visit(path), "fit.residual")) == MAX_PIXELS


def test_a_run_without_candidates_says_so(cli, visit, plate):
    cli("run", plate[0], "--stages", "squeze", "--threshold", "1", "-o", "none.fits")
    assert "0 candidates" in cli("inspect", "none.fits", "-o", "page.html").out
    tab = visit("page.html")
    assert "No candidates" in tab.inner_text("body") and not tab.is_visible("#export")


def test_a_browser_that_cannot_save_says_so(cli, visit, result):
    cli("inspect", result, "--limit", "2", "-o", "page.html")
    tab = visit("page.html", "Storage.prototype.setItem = () => { throw Error('full'); }")
    press(tab, "a")
    assert "export them" in tab.text_content("#status")
    assert [entry["grade"] for entry in export(tab, "g.json")["grades"]] == ["A"]
