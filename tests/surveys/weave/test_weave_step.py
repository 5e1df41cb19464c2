from importlib.util import find_spec
from pathlib import Path

import fitsio
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from helpers import edited

import specfind
from specfind.core.statistics import velocity_offset
from specfind.squeze.model_file import shipped_model
from specfind.squeze.template_search import TemplateSearch
from specfind.surveys.weave.step import product


@pytest.fixture
def weave(cli, block):
    """Runs the step as APS would, and returns the true rows and the product's first table."""

    def run(*options, model=None, files=block[:2]):
        call = cli(
            *("weave", "--infiles", *files, "--outpath", "out", "--headname", "H"),
            *("--model", model or shipped_model(False), "--srvyconf", "conf.json"),
            *("--prob_cut", 0.1, "--overwrite", "True", *options),
        )
        assert call.status == 0 and "conf.json is not used" in call.err, call.err
        found, truth = fitsio.read("out/H_SQUEZE.fits", "QUASAR_IDS"), fitsio.read(block[-1])
        return truth[np.searchsorted(truth["CNAME"], found["CNAME"])], found

    return run


def check_product(files):
    with fits.open("out/H_SQUEZE.fits", checksum=True) as hdus:
        assert [(hdu.verify_checksum(), hdu.verify_datasum()) for hdu in hdus] == [(1, 1)] * 3
        primary, best, others = hdus[0].header, hdus["QUASAR_IDS"], hdus["QUASAR_ALT_CLASS"]
        assert (primary["DATAMVER"], primary["PROV1001"]) == ("8.00", files[0].name)
        assert len(primary["DATETIME"]) == 19 and primary["CS_VER"] and primary["PROV2001"]
        assert best.columns.names == ["CNAME", "TARGID", "TARGCLASS", "SQUEZE_PROB", "SQUEZE_Z"]
        assert best.columns.formats == ["20A", "30A", "12A", "E", "E"]
        assert others.columns.formats == ["20A", "15E", "15E"]
        keywords = [best.header[key] for key in ("TUCD1", "TUCD5", "TDMAX4", "TDISP5", "TPROP3")]
        assert keywords == ["meta.id;meta.main", "src.redshift", 1, "F7.3", 0]
        assert set(best.data["TARGCLASS"]) == {"QSO"} and best.data["SQUEZE_PROB"].min() >= 0.1
        assert np.array_equal(others.data["SQUEZE_PROB"][:, 0], best.data["SQUEZE_PROB"])
        assert not (np.diff(others.data["SQUEZE_PROB"]) > 0).any()


def test_the_product_with_our_model(weave, block):
    truth, found = weave()
    check_product(block)
    sure = found["SQUEZE_PROB"] > 0.5
    assert sure.sum() == np.strings.endswith(fitsio.read(block[-1])["CLASS"], "QSO").sum()
    assert np.abs(velocity_offset(found["SQUEZE_Z"], truth["Z"])[sure]).max() < 3000
    assert [path.name for path in Path("out").iterdir()] == ["H_SQUEZE.fits"]


@pytest.mark.skipif(not find_spec("redrock"), reason="needs redrock: make test EXTRAS=full")
@pytest.mark.parametrize("model", [None, "upstream-squeze/small_model.json"])
def test_the_product_with_redrock(weave, block, data, model):
    options = "--templates", data / "redrock-templates", "--zall", "True"
    truth, found = weave(
        *options, "--aps_ids", ",".join(map(str, range(1, 16))), model=model and data / model
    )
    check_product(block)
    refitted = fitsio.read("out/zbest_SQ_H.fits")
    assert np.array_equal(
        found["SQUEZE_Z"][np.isin(found["CNAME"], refitted["CNAME"])], refitted["Z"].astype("f4")
    )
    assert (np.abs(velocity_offset(found["SQUEZE_Z"], truth["Z"])) < 1500).sum() >= 2
    assert set(fitsio.read("out/zall_SQ_H.fits")["APS_ID"]) == set(refitted["APS_ID"])
    spectra = fitsio.read("out/zspec_SQ_H.fits")
    assert spectra["APS_ID"].tolist() == refitted["APS_ID"].tolist() == sorted(refitted["FIBREID"])
    chi2 = ((spectra["FLUX_RR"] - spectra["MODEL_RR"]) ** 2 * spectra["IVAR_RR"]).sum(axis=1)
    np.testing.assert_allclose(chi2, refitted["CHI2"], rtol=0.02)


@pytest.mark.skipif(not find_spec("redrock"), reason="needs redrock: make test EXTRAS=full")
def test_a_scan_is_read_and_left_alone(weave, data, monkeypatch):
    from redrock import results, zfind

    def keeping(*arguments, find=zfind.zfind, **options):
        scan, fits = find(*arguments, **options)
        results.write_zscan("scan.h5", scan, fits.copy())
        return scan, fits

    options = "-t", data / "redrock-templates", "--aps_ids", "1,2,3,4,5,6,7,8"
    with monkeypatch.context() as patch:
        patch.setattr(zfind, "zfind", keeping)
        found = weave(*options)[1]
    scan = Path("scan.h5").read_bytes()
    monkeypatch.delattr(zfind, "calc_zchi2_targets")
    assert weave(*options, "--chi2_scan", "scan.h5")[1].tolist() == found.tolist() != []
    assert Path("scan.h5").read_bytes() == scan


def test_selection(weave):
    truth, found = weave()
    fibres = [int(name[-7:]) for name in found["CNAME"]]
    circle = f"{truth['RA'][0]},{truth['DEC'][0]},2"
    for options, expected in (
        (["--aps_ids", f"{fibres[0]},{fibres[1]}", "--mask_aps_ids", fibres[0]], found[1:2]),
        (["--area", circle, "--targsrvy", "None"], found[:1]),
        (["--mask_areas", circle], found[1:]),
        (["--targsrvy", "wq"], found[np.strings.endswith(truth["CLASS"], "QSO")]),
        (["--targclass", "STAR"], found[:0]),
    ):
        assert weave(*options)[1].tolist() == expected.tolist(), options


def test_apss_own_spellings(weave, block, monkeypatch, tmp_path):
    truth, found = weave()
    nothing = [
        it
        for name in ("aps_ids", "targsrvy", "targclass", "area", "mask_areas", "wlranges")
        for it in (f"--{name}", "none")
    ]
    switches = (
        "--sens_corr",
        "yes",
        "--vacuum",
        "T",
        "--tellurics",
        "0",
        "--fig",
        "n",
        "--mask_gaps",
        "1",
    )
    assert (
        weave(*nothing, *switches, "-t", "NONE", "--arms_ratio", "1.0")[1].tolist()
        == found.tolist()
    )
    monkeypatch.setenv("NIGHT", str(block[0].parent))
    monkeypatch.setenv("HOME", str(block[0].parent))
    assert (
        weave(files=[f"~/{block[1].name}", f"$NIGHT/{block[0].name}"])[1].tolist() == found.tolist()
    )
    beside = f"{truth['RA'][0]},{truth['DEC'][0] + 4 / 3600}"
    assert weave("--area", f"{beside},2,8.2,45")[1].tolist() == found[:1].tolist()
    assert len(weave("--area", f"{beside},7.8,2,45")[1]) == 0
    assert weave("--mask_areas", "1,2,3,4,5", f"{beside},8.2,2,0")[1].tolist() == found[1:].tolist()


@pytest.fixture
def searched(weave, monkeypatch):
    """The spectra that the step gives the search, with these options."""

    def run(*options, **files):
        seen, find = [], product.find_quasars
        with monkeypatch.context() as patch:
            patch.setattr(
                product,
                "find_quasars",
                lambda arms, *rest: seen.extend(it[:] for it in arms) or find(arms, *rest),
            )
            weave("--aps_ids", "1,2,3", *options, **files)
        return seen if len(seen) > 1 else seen[0]

    return run


def within(spectra, low, high):
    return (spectra.wave > low) & (spectra.wave < high)


def test_each_option_changes_what_it_should(searched, block):
    usual = searched()
    blue, red = within(usual, 4000, 5000), within(usual, 6200, 6800)
    assert usual.ivar[:, blue | red].all() and usual.wave[0] == pytest.approx(3677.05, abs=0.01)
    assert searched("--vacuum", "False").wave[0] == 3676
    counts = fitsio.read(block[0], "BLUE_DATA")[:3, blue[:9649]]
    assert np.array_equal(searched("--sens_corr", "False").flux[:, blue], counts)
    scaled = searched("--arms_ratio", "1.0,0.5")
    assert np.array_equal(scaled.flux[:, red], usual.flux[:, red] / 2)
    assert np.array_equal(scaled.ivar[:, red | blue], (usual.ivar * (1 + 3 * red))[:, red | blue])

    def masked(spectra):
        return spectra.ivar[0] == 0

    bands = (
        within(usual, 6850, 7000)
        | within(usual, 7160, 7340)
        | within(usual, 8130, 8350)
        | within(usual, 8940, 9545)
    )
    assert np.array_equal(masked(searched("--tellurics", "True")), masked(usual) | bands)
    kept = within(usual, 4000, 5000) | within(usual, 7000, 7100)
    assert np.array_equal(masked(searched("--wlranges", "4000,5000", "7000,7100")), ~kept)
    unsafe, raw = (
        searched("--safe_mask_gaps", "False"),
        searched("--safe_mask_gaps", "False", "--mask_gaps", "False"),
    )
    gap = within(usual, 5450, 5565)
    assert (
        masked(usual)[gap].all()
        and masked(unsafe)[gap].sum() == masked(raw)[gap].sum() + 20 < gap.sum()
    )
    filled = searched("--fill_gap", "True")
    assert (
        np.array_equal(filled.ivar, usual.ivar)
        and np.abs(np.diff(filled.flux[0, gap], 2)).max() < 1e-4
    )
    arms = searched("--join_arms", "False")
    assert [[it.ivar[:, part].any() for part in (blue, red)] for it in arms] == [
        [True, False],
        [False, True],
    ]


def test_three_arms_at_high_resolution(searched, block):
    def as_arm(source, name, grating, start):
        def change(hdus):
            hdus[0].header.update(MODE="HIGHRES", VPH=grating)
            hdus[1].header.update(CRVAL1=start, CD1_1=0.075)

        return edited(source, name, change)

    files = [
        as_arm(block[0], "b.fit", "HighRes1", 3960),
        as_arm(block[0], "g.fit", "HighRes2", 4750),
        as_arm(block[1], "r.fit", "HighRes1", 5900),
    ]
    spectra = searched(files=files)
    for low, high in (
        (3950, 4020),
        (4510, 4550),
        (4650, 4770),
        (5310, 5370),
        (5900, 6080),
        (6750, 6880),
    ):
        assert not spectra.ivar[:, within(spectra, low, high)].any()
    assert all(spectra.ivar[:, within(spectra, it, it + 50)].all() for it in (4100, 4900, 6200))
    assert np.array_equal(specfind.read(*files).wave, spectra.wave)


def test_a_superstack_goes_with_a_stack(weave, block, cli):
    other = edited(block[1], "r.fit", lambda hdus: hdus[0].header.set("OBID", 99))
    assert weave(files=[block[0], other])[1].tolist() == weave()[1].tolist()
    edited(block[1], "r.fit", lambda hdus: hdus["FIBTABLE"].data["CNAME"].fill("WVE_0"))
    assert cli(
        "weave", "--infiles", block[0], other, "--outpath", ".", "--headname", "X"
    ).failed_with(1, "WVE_0")


def test_supertargets(weave, block):
    found, names = weave()[1], fitsio.read(block[0], "FIBTABLE")["CNAME"].tolist()
    best, files = found[np.argsort(found["SQUEZE_PROB"])[-2:]], []
    for row in (names.index(name) for name in best["CNAME"]):
        for source, ending in zip(block, ("BL1", "RL1"), strict=False):
            with fits.open(source) as hdus:
                for hdu in hdus[1:-1]:
                    hdu.data = hdu.data[row]
                one = Table(hdus[-1].data[row : row + 1])["CNAME", "TARGID", "TARGRA", "TARGDEC"]
                hdus[-1] = fits.BinTableHDU(one, name="FIBTABLE")
                files.append(f"{names[row]}_{ending}.fit")
                hdus.writeto(files[-1])
    assert weave(files=files[:2])[1].tolist() == best[:1].tolist()
    both = specfind.read(*(files[at] for at in (0, 3, 2, 1)))
    assert both.ids["CNAME"].tolist() == best["CNAME"].tolist() and not both.flags.any()


def test_each_spectrum_is_searched_once(weave, monkeypatch):
    counts, find = [], TemplateSearch.find
    monkeypatch.setattr(
        TemplateSearch, "find", lambda self, it: counts.append(len(it)) or find(self, it)
    )
    weave()
    assert sum(counts) == 40


def test_more_files_on_request(weave):
    weave("--clean_dir", "False", "--fig", "True", "--aps_ids", "1,2,3,4,5,6")
    assert len(list(Path("out").iterdir())) == 4


def test_finished_work_is_skipped_and_what_cannot_be_honoured_is_refused(cli, block, petal):
    def attempt(*options, files=block[:2]):
        return cli("weave", "--infiles", *files, "--outpath", ".", "--headname", "H", *options)

    assert attempt("--crr", "True").failed_with(2, "--crr")
    assert attempt("--zall", "True").failed_with(2, "--zall", "--templates")
    assert attempt("--area", "1,2,3,4").failed_with(2, "--area")
    assert attempt("--vacuum", "maybe").failed_with(2, "--vacuum")
    assert attempt("--wlranges", "4000,5000").failed_with(2, "--wlranges")
    assert attempt("--wlranges", "5000,4000", "7000,8000").failed_with(2, "lower")
    assert attempt(files=block[:3:2]).failed_with(1, "a second blue arm")
    assert attempt(files=petal[:1]).failed_with(1, "not a WEAVE")
    assert attempt("--targsrvy", "other").failed_with(0, "matches no fibre")
    before = Path("H_SQUEZE.fits").stat().st_ino
    assert "Kept" in attempt().out and Path("H_SQUEZE.fits").stat().st_ino == before
    Path("H_SQUEZE.fits").write_text("notes")
    assert attempt("--overwrite", "True").failed_with(1, "not replaced")
