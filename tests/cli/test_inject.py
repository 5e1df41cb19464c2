from pathlib import Path

import fitsio
import numpy as np
from helpers import assert_same

from specfind.core.constants import Kind
from specfind.gasnet.stage import GasnetConfig
from specfind.pipeline.injection import Grid, Injection
from specfind.simulate.plate import BOSS_WAVE, mock_plate
from specfind.simulate.sources import source_on_grid


def test_completeness_rises_with_flux(cli, plate):
    words = "inject", plate[0], "--fluxes", "1,50", "--source-redshifts", "0.5,0.9,1.3"
    call = cli(*words, "-o", "s.fits")
    cells, finds = (fitsio.read("s.fits", it) for it in ("COMPLETENESS", "FALSE_FINDS"))
    assert call.status == 0 and "0.9-1.3" in call.out and Path("s.png").stat().st_size > 10_000
    assert cells[["FLUX", "Z_FROM"]].tolist() == [(1, 0.5), (1, 0.9), (50, 0.5), (50, 0.9)]
    assert (cells["COMPLETENESS"][:2] < 0.1).all() and (cells["COMPLETENESS"][2:] > 0.6).all()
    cli("run", plate[0], "--stages", "gasnet", "-o", "r.fits")
    found = fitsio.read("r.fits", "GASNET")["IS_CANDIDATE"].sum()
    assert finds["N_CANDIDATES"][finds["THRESHOLD"] == 0.95] == found

    assert cli(*words, "-o", "s.fits").failed_with(1, "s.fits", "--overwrite")
    assert cli(*words, "-o", "r.fits", "--overwrite").failed_with(1, "r.fits", "not an output")
    call = cli(*words[:2], "missing.fits", *words[2:], "-o", "s.csv", "--overwrite")
    assert call.failed_with(1, "missing.fits")
    for name, table in (("s.csv", cells), ("s-false-finds.csv", finds)):
        assert_same(np.genfromtxt(name, delimiter=",", names=True), table)


def test_bad_calls(cli, plate):
    assert cli("inject", plate[0], "-o", "s.fits", "--fluxes", "-3").failed_with(2, "--fluxes")
    assert cli("inject", plate[0], "-o", "s.fits", "--source-redshifts", "1").failed_with(2, "2 to")
    assert cli("inject", "none.fits", "-o", "s.fits").failed_with(1, "none.fits")
    assert not list(Path().iterdir())


def test_false_finds_are_estimated_whether_or_not_there_are_lenses():
    injection = Injection(GasnetConfig(threads=1), Grid([10], [0, 0.05], 1, 2000, 0), None)
    low = injection.thresholds.tolist().index(0.1)
    (false, estimate), (_, among_lenses) = (
        injection([mock_plate(800, 3, mix={Kind.GALAXY: 1}, lens_share=it)[0]], None, True).finds[
            :, low
        ]
        for it in (0, 0.5)
    )
    assert false > 20 and 0.5 < estimate / false < 2 and 0.5 < among_lenses / false < 2


def test_a_source_has_its_flux_on_any_grid():
    for wave in (BOSS_WAVE, np.arange(3600, 9800, 0.8), np.arange(4000, 9000, 7.0)):
        source = source_on_grid(wave, np.array([0.8]), 1000, np.random.default_rng(0))[0]
        lines = (source - source.min()) * np.gradient(wave)
        np.testing.assert_allclose(lines[np.abs(wave - 1.8 * 3728.5) < 50].sum(), 1, rtol=0.01)
