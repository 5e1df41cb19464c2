"""Files are read and searched a block at a time, and nothing depends on the size of a block."""

import tracemalloc
from contextlib import ExitStack

import fitsio
import numpy as np
import pytest
from helpers import assert_same

import specfind
from specfind.io import stored
from specfind.io.readers import open_spectra


@pytest.fixture(params=["plate", "coadd", "exposures", "weave"])
def inputs(request, plate, petal, block):
    choices = {"plate": plate[:1], "coadd": petal[:1], "exposures": petal[1:2], "weave": block[:2]}
    return choices[request.param]


@pytest.fixture
def shrink(monkeypatch):
    return lambda: monkeypatch.setattr(stored, "SEARCH_PIXELS", 60_000)


def test_any_rows_are_those_of_the_whole(inputs):
    whole, rows = specfind.read(inputs[0]), [7, 8, 9, 3, 3, 39, 0]
    with ExitStack() as stack:
        spectra = open_spectra(inputs[0], True, stack).spectra
        for index in (rows, 5, slice(0), slice(None, None, -3)):
            for name in ("flux", "ivar", "flags", "first", "last"):
                assert np.array_equal(getattr(spectra[index], name), getattr(whole[index], name))
            assert_same(spectra[index].ids, whole[index].ids)


@pytest.mark.parametrize("command", ["run", "candidates"])
def test_results_are_the_same_in_small_batches(cli, inputs, shrink, command):
    whole = cli(command, *inputs, "-o", "whole.fits")
    shrink()
    assert cli(command, *inputs, "-o", "parts.fits").out == whole.out.replace("whole", "parts")
    for table in (1, 2):
        assert_same(fitsio.read("parts.fits", table), fitsio.read("whole.fits", table))


def test_so_are_the_products_of_the_pipeline_steps(cli, petal, block, shrink):
    for name in ("whole", "parts"):
        cli("desi", "--coadd", petal[0], "--redrock", petal[2], "--output", f"{name}.fits")
        words = "--outpath", ".", "--headname", name, "--join_arms", "False"
        cli("weave", "--infiles", *block[:2], *words)
        shrink()
    for ending in (".fits", "_SQUEZE.fits"):
        for table in (1, 2):
            assert_same(fitsio.read(f"parts{ending}", table), fitsio.read(f"whole{ending}", table))


def test_a_file_is_never_whole_in_memory(cli, plate, shrink):
    def peak():
        tracemalloc.start()
        cli("run", plate[0], "--stages", "squeze", "--threads", 1, "--overwrite")
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak()  # imports
    whole = peak()
    shrink()
    assert whole - peak() > 1.5 * specfind.read(plate[0]).flux.nbytes


def test_redshifts_need_not_list_every_batch(cli, plate, shrink):
    truth = fitsio.read(plate[1])
    fitsio.write("few.fits", truth[:3])
    truth["PLATE"] += 1
    fitsio.write("other.fits", truth)
    shrink()
    assert cli("run", plate[0], "--redshifts", "other.fits").failed_with(1, "matches none")
    call = cli("run", plate[0], "--redshifts", "few.fits")
    assert call.status == 0 and "197" in call.err
