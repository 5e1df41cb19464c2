"""Runs the examples of each page, in order, in an empty directory."""

import re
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
    for target in re.findall(r"\]\(([^)#:]+)[#)]", page.read_text()):
        assert (page.parent / target).exists(), target
