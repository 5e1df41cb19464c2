import re
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest

import specfind
from specfind.core.lines import SOURCE_LINES
from specfind.core.tables import make_table
from specfind.io.products import read_products
from specfind.io.truth import Truth
from specfind.pipeline.evaluate import score_products
from specfind.pipeline.pictures import evaluation, overview, spectrum_figures
from specfind.pipeline.viewed_results import Results
from specfind.report import markers
from specfind.report.figure_style import save_figures
from specfind.report.spectrum_figures import lens_figure, quasar_figure


def marked(axes, colour):
    return np.array([line.get_xdata()[0] for line in axes.lines if line.get_color() == colour])


def drawn(axes, name):
    (artist,) = (it for it in axes.get_children() if it.get_gid() == name)
    return artist


def test_a_quasar_has_its_peak_and_a_panel_for_each_likely_redshift(plate, found):
    row = next(row for row in found["quasar"] if row["Z"] > 2).copy()
    row["Z_ALT"], row["PROB_ALT"] = (1.1, 0.5, 3), (0.2, 0.02, 0.001)
    top, _, *panels = quasar_figure(specfind.read(plate[0])[row["FIBERID"] - 1], row).axes
    for axes, z in zip(panels, [row["Z"], 1.1, 0.5], strict=True):
        rest = marked(axes, markers.VERMILION)[:, None] / (1 + z)
        assert np.isclose(rest, list(markers.QUASAR_MARKERS.lines)).any(axis=1).all() and len(rest)
    tried, chosen = (points.get_offsets()[:, 0] for points in top.collections[1:])
    assert np.abs(tried - chosen).min() < 0.1


def test_a_lens_has_three_colours_and_close_ups(result, found):
    row = found["lens"][0]
    (figure,) = spectrum_figures(Results(result), [f"{row['PLATE']}-60000-{row['FIBERID']:04}"])
    top, residual, *below = figure.axes
    close_ups = below[::2]
    for colour, wave in (
        (markers.VERMILION, 3727.09 * (1 + row["Z_SOURCE"])),
        (markers.BLUE, 3934.8 * (1 + row["Z_LENS"])),
        (markers.GREEN, 5578.9),
    ):
        assert np.isclose(marked(top, colour), wave).any()
    waves = (1 + row["Z_SOURCE"]) * np.array(list(SOURCE_LINES.values()))
    centres = [np.mean(axes.get_xlim()) for axes in close_ups]
    assert centres == pytest.approx(waves[waves < top.get_xlim()[1]])

    assert (
        np.nanmedian(drawn(top, "model").get_ydata()) > 0 < len(drawn(top, "airglow").get_paths())
    )
    assert abs(np.nanmedian(drawn(residual, "residual").get_ydata())) < 0.1
    strongest = below[1 + 2 * np.nanargmax(row["LINE_SNR"])]
    wave, left = drawn(strongest, "residual").get_data()
    assert wave[np.nanargmax(left)] == pytest.approx(np.mean(strongest.get_xlim()), abs=6)
    band = strongest.collections[0].get_paths()[0].vertices[:, 1]
    assert np.nanmax(left) > 3 * np.median(np.abs(band))


@pytest.mark.parametrize("masked", [slice(0), slice(2000, 2300), slice(None)])
def test_own_arrays_with_a_formula_for_a_name(mocks, squeze, gasnet, tmp_path, masked):
    source, name, settings = mocks[0][0], r"$\broken{$ 星", dict(matplotlib.rcParams)
    ivar = source.ivar.astype(float) * 1e34
    ivar[:, masked] = 0
    ids = make_table(NAME=np.array([name]))
    spectrum = specfind.Spectra(source.wave, source.flux * 1e-17, ivar, ids)
    figures = [
        draw(spectrum, stage.run(spectrum)[0])
        for draw, stage in ((quasar_figure, squeze), (lens_figure, gasnet))
    ]
    save_figures(tmp_path / "both.pdf", figures)
    for figure in figures:
        assert name in figure.get_suptitle() and "units of the input" in figure.get_supylabel()
        low, high = figure.axes[0].get_xlim()
        shaded = [it.get_x() < 6000 < it.get_x() + it.get_width() for it in figure.axes[0].patches]
        assert any(shaded) == (not ivar[0, np.searchsorted(source.wave, 6000)]) and low < high
    assert dict(matplotlib.rcParams) == settings


def test_the_drawn_scores_are_the_printed_ones(result, plate):
    products, truth = read_products([str(result)]), Truth.read([plate[1]])
    scores, _ = score_products(products, truth, allow_mixed=False)
    quasars, lenses = evaluation(products, truth, scores).subfigs
    purity = [100 * step["purity"]["value"] for step in scores["squeze"]["by_threshold"]]
    assert quasars.axes[0].lines[0].get_ydata() == pytest.approx(purity)
    assert lenses.axes[3].lines[0].get_label() == f"area {scores['gasnet']['auc']:.4f}"


def test_the_overview_counts_the_candidates(result, found):
    figure = overview(Results(result))
    assert f"200 spectra, {len(found['quasar'])} quasar candidates" in figure.get_suptitle()
    assert sum(bar.get_height() for bar in figure.axes[1].patches) == len(found["quasar"])


def test_the_commands_write_png_and_pdf(cli, result, plate):
    assert cli("plot", result, "--id", "1", "2", "-o", "two.pdf").status == 0
    assert len(re.findall(rb"/Type /Page\b", Path("two.pdf").read_bytes())) == 2
    assert cli("evaluate", result, "--truth", plate[1], "--plots", "scores.png").status == 0
    cli("run", plate[0], "--threshold", "1", "--quasars-only", "-o", "none.fits")
    assert cli("plot", "none.fits", "-o", "none.PNG").status == 0
    assert all(Path(name).read_bytes()[1:4] == b"PNG" for name in ("scores.png", "none.PNG"))


def test_wrong_calls(cli, result, plate):
    call = ("plot", result, "-o", "x.png")
    assert cli(*call, "-o", "x.jpg").failed_with(2, ".png or .pdf")
    assert cli(*call, "--id", "1", "2").failed_with(2, ".pdf")
    assert cli(*call, "--id", "999").failed_with(1, "no spectrum 999")
    assert cli(*call, "--id", "60000").failed_with(1, "fits 200 spectra")
    assert cli(*call, "-o", "x.pdf", "--id", *["1"] * 201).failed_with(2, "limit of 200")
    assert cli("plot", plate[0], "-o", "x.png").failed_with(1, "not a result")
    assert list(Path().iterdir()) == []
    Path("x.png").touch()
    assert cli(*call).failed_with(1, "--overwrite")
    assert cli("evaluate", result, "--truth", plate[1], "--plots", "x.png").failed_with(1, "exists")


def test_the_parser_does_not_import_matplotlib():
    script = "import sys, specfind.cli as c; c.make_parser(); print('matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"False"
