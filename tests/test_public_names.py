import re
from pathlib import Path

import fitsio
import pytest
from helpers import assert_same

import specfind

PACKAGE = Path(specfind.__file__).parent


def test_every_public_name_is_listed_and_documented():
    assert {"Results", "Truth", "evaluate", "plot", "InputError", "Stage", "Reader"} < set(
        dir(specfind)
    )
    assert all(getattr(specfind, name).__doc__ for name in specfind.__all__)


@pytest.mark.parametrize("form", [str, Path, lambda it: [str(it)], lambda it: (it,)])
def test_paths_in_any_form(result, plate, form):
    scores = specfind.evaluate(form(result), form(plate[1]))
    assert scores == specfind.evaluate(
        specfind.Results(form(result)), specfind.Truth.read(form(plate[1]))
    )
    assert scores["squeze"]["spectra"] == 200


def test_python_gives_what_the_commands_write(cli, result):
    results = specfind.Results(result)
    for command, table in (("lenses", results.lenses()), ("priors", results.priors())):
        cli(
            command,
            result,
            "-o",
            f"{command}.fits",
            *["--function", "tophat"] * (command == "priors"),
        )
        assert_same(fitsio.read(f"{command}.fits", trim_strings=True), table)
    results.write("quasars.fits", only="quasars")
    assert len(specfind.Results("quasars.fits")) == len(results.finds("quasars")) > 40
    assert results.inspect("page.html", limit=2).shown == 2


def test_the_names_of_the_first_manual_still_work(result, plate):
    from specfind.io.products import read_products
    from specfind.io.truth import Truth
    from specfind.pipeline.evaluate import score_products
    from specfind.pipeline.pictures import evaluation

    products, truth = read_products([str(result)]), Truth.read([plate[1]])
    scores, notes = score_products(products, truth, allow_mixed=False)
    assert (scores, notes) == (specfind.evaluate(result, plate[1]), [])
    assert len(evaluation(products, truth, scores).axes) == 8


def test_columns_carry_their_descriptions(result):
    for name in ("SQUEZE", "GASNET", "INPUTS"):
        header = fitsio.read_header(result, name)
        assert all(header[f"TCOMM{number + 1}"] for number in range(header["TFIELDS"]))
    assert fitsio.read_header(result, "SQUEZE")["TUNIT4"].strip() == "deg"


def test_only_their_own_folders_know_the_surveys():
    allowed = re.compile(r"surveys/(desi|weave)/|cli/(desi|weave|__init__|simulate).py|desi.py")
    for path in PACKAGE.rglob("*.py"):
        if not allowed.match(path.relative_to(PACKAGE).as_posix()):
            code = re.sub(
                r'""".*?"""|#[^\n]*|[^\n]*from_desispec[^\n]*', "", path.read_text(), flags=re.S
            )
            assert not re.search(r"(?i)weave|\bdesi\b|OBID|FIBREID", code), path
