"""Upstream SQUEzE's models and line tables."""

import configparser
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from specfind.core.errors import InputError, ModelError, first_line
from specfind.core.files import read_text
from specfind.io.fits import FITS_MAGIC, open_fits
from specfind.io.unzipping import GZIP_MAGIC
from specfind.squeze.classifier import PAPER_SPLIT, PAPER_THRESHOLD, Classifier, voting_forest
from specfind.squeze.forest import Forest, Tree
from specfind.squeze.lines import PAPER_LINES, PAPER_TRIAL_LINES, WINDOW_COLUMNS, Line
from specfind.squeze.model import Finder, Model
from specfind.squeze.trials import Recipe

LABELS = ("CLASS_PERSON", "CORRECT_REDSHIFT")  # listed after the inputs, but not among them
TREE_ARRAYS = ("children_left", "children_right", "feature", "threshold", "proba")


def load_upstream_model(path: Path, content: bytes) -> Model:
    if content.startswith((FITS_MAGIC, GZIP_MAGIC)):
        forests = _fits_forests(path)
    elif content.lstrip().startswith(b"{"):
        forests = _json_forests(json.loads(content))
    else:
        raise ModelError("not a model" if content else "the file is empty")
    split = set(forests) == {"low", "high"}
    if not split and len(forests) != 1:
        raise ModelError("damaged, or not a SQUEzE model: it lacks its forests")

    ini = path.with_name(path.name.removesuffix(".gz")).with_suffix(".ini")
    if not ini.is_file():
        raise ModelError(f"upstream's models need their settings beside them, in {ini.name}")
    settings = configparser.ConfigParser(interpolation=None)
    try:
        settings.read_string(read_text(ini))
        columns = settings.get("model", "selected cols").upper().split()
    except configparser.Error as error:
        raise ModelError(f"{ini.name}: {first_line(error)}") from None
    classifier = Classifier(
        tuple(name for name in columns if name not in LABELS),
        (forests["low"], forests["high"]) if split else tuple(forests.values()),
        PAPER_SPLIT if split else None,
    )
    threshold = settings.getfloat("candidates", "prob cut", fallback=0) or PAPER_THRESHOLD
    return Model(Finder(_recipe(settings, ini)), classifier, threshold)


def read_json_lines(path: Path) -> tuple[Line, ...]:
    try:
        table = {key.upper(): column for key, column in json.loads(read_text(path)).items()}
        return tuple(
            Line(
                name.lower(), float(wave), tuple(float(table[end][name]) for end in WINDOW_COLUMNS)
            )
            for name, wave in table["WAVE"].items()
        )
    except InputError:
        raise
    except (ValueError, LookupError, AttributeError, TypeError) as error:
        raise InputError(f"{path}: not a sound line table ({first_line(error)})") from None


def _recipe(settings: configparser.ConfigParser, ini: Path) -> Recipe:
    finder = settings.get("peak finder", "name", fallback="PeakFinder")
    if finder != "PeakFinder":
        raise ModelError(f"it uses {finder}; only upstream's PeakFinder is supported")
    if settings.getboolean("candidates", "pixels as metrics", fallback=False):
        raise ModelError("it uses pixels as metrics, which is not supported")
    named = Path(
        os.path.expandvars(settings.get("candidates", "lines", fallback="default_lines.json"))
    )
    table = next((at for at in (ini.parent / named, ini.parent / named.name) if at.is_file()), None)
    if table is None and named.name != "default_lines.json":
        raise ModelError(f"its line table is missing; put {named.name} beside {ini.name}")
    trial_lines = settings.get("candidates", "try lines", fallback="").lower().split()
    return Recipe(
        paper=True,
        lines=read_json_lines(table) if table else PAPER_LINES,
        trial_lines=tuple(trial_lines) or PAPER_TRIAL_LINES,
        paper_width=settings.getfloat("peak finder", "width", fallback=Recipe.paper_width),
        paper_significance=settings.getfloat(
            "peak finder", "min significance", fallback=Recipe.paper_significance
        ),
    )


def _forest(trees: list[list[np.ndarray]], classes: np.ndarray) -> Forest:
    return voting_forest(
        [
            Tree(left, right, feature, threshold, proba.reshape(len(left), -1))
            for left, right, feature, threshold, proba in trees
        ],
        classes,
    )


def _json_forests(model: dict[str, Any]) -> dict[str, Forest]:
    def array(entry: dict[str, Any]) -> np.ndarray:
        return np.array(entry["np.ndarray"]["data"])

    return {
        key.removeprefix("clf_"): _forest(
            [[array(tree[name]) for name in TREE_ARRAYS] for tree in forest["trees"]],
            array(forest["classes"]),
        )
        for key, forest in model.items()
        if key.startswith("clf") and "trees" in forest
    }


def _fits_forests(path: Path) -> dict[str, Forest]:
    forests = {}
    with open_fits(path) as file:
        hdus = {hdu.get_extname().lower(): hdu for hdu in file.fits}
        for prefix in (name.removesuffix("info") for name in hdus if name.endswith("info")):
            info = hdus[f"{prefix}info"]
            count = info.read_header()["N_TREES"]
            tables = (hdus[f"{prefix}{index}"].read(lower=True) for index in range(count))
            trees = [[table[name] for name in TREE_ARRAYS] for table in tables]
            forests[prefix] = _forest(trees, info.read(upper=True)["CLASSES"])
    return forests
