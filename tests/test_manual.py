"""Runs the examples of each page, in order, in an empty directory."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.M | re.S)


@pytest.mark.parametrize(
    "page", [it for it in PAGES if EXAMPLE.search(it.read_text())], ids=lambda it: it.name
)
def test_examples(cli, capfd, page):
    names = {}
    for language, code in EXAMPLE.findall(page.read_text()):
        if language == "python":
            exec(code, names)
            capfd.readouterr()
            continue
        for line in code.replace("\\\n", "").splitlines():
            program, *words = shlex.split(line, comments=True)
            call = cli(*words)
            assert (program, call.status) == ("specfind", 0), f"{line}\n{call.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda it: it.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
        assert anchor in {re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings}


def test_the_python_reference_is_that_of_the_docstrings():
    made = runpy.run_path(str(ROOT / "docs" / "make_api.py"))["page"]()
    assert made == (ROOT / "docs" / "api.md").read_text(), "run `make api`"
