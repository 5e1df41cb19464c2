"""Saving and loading SQUEzE models."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from specfind.core.files import checksum
from specfind.io.model_archive import (
    SHIPPED,
    ZIP_MAGIC,
    naming,
    packed,
    part_of,
    read_model_file,
    unpacked,
)
from specfind.squeze.classifier import Classifier
from specfind.squeze.forest import Forest
from specfind.squeze.lines import Line
from specfind.squeze.model import Finder, Model
from specfind.squeze.templates import Templates
from specfind.squeze.trials import Recipe

STAGE = "squeze"


def shipped_model(paper: bool) -> Path:
    """The path of the default model, or of the one for `--paper`."""
    return SHIPPED / ("squeze-paper.npz" if paper else "squeze.npz")


def load_model(path: Path) -> Model:
    """Read a model: one of ours, or one of upstream's with its .ini beside it."""
    with naming(path):
        content = read_model_file(path)
        if content.startswith(ZIP_MAGIC):
            model = _model_from(*unpacked(STAGE, content))
        else:
            from specfind.squeze.upstream import load_upstream_model

            model = load_upstream_model(path, content)
    return replace(model, checksum=checksum(content))


def model_bytes(model: Model) -> bytes:
    """The content of a model's file."""
    classifier = model.classifier
    settings = {
        "inputs": classifier.inputs,
        "split_z": classifier.split_z,
        "calibration": classifier.calibration,
        "threshold": model.threshold,
        "card": model.card,
    }
    parts = {f"forest{index}": forest for index, forest in enumerate(classifier.forests)}
    return _packed(
        model.finder, settings, {**parts, "bal": classifier.bal, "screen": classifier.screen}
    )


def finder_bytes(finder: Finder) -> bytes:
    """Step 1 alone, for a candidates file to carry."""
    return _packed(finder, {}, {})


def finder_from_bytes(content: bytes, path: Path) -> Finder:
    """Undo `finder_bytes`; errors name `path`."""
    with naming(path):
        return _finder_from(*unpacked(STAGE, content))


def _packed(finder: Finder, settings: dict[str, Any], parts: dict[str, Any]) -> bytes:
    settings = {"recipe": asdict(finder.recipe), **settings}
    return packed(STAGE, settings, {**parts, "templates": finder.templates})


def _finder_from(settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Finder:
    recipe = settings["recipe"]
    lines = tuple(Line(it["name"], it["wave"], tuple(it["windows"])) for it in recipe["lines"])
    recipe |= {"lines": lines, "trial_lines": tuple(recipe["trial_lines"])}
    recipe.setdefault("version", 1)
    return Finder(Recipe(**recipe), part_of(Templates, "templates", arrays))


def _model_from(settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
    calibration = settings["calibration"]
    classifier = Classifier(
        tuple(settings["inputs"]),
        tuple(filter(None, (part_of(Forest, f"forest{index}", arrays) for index in range(2)))),
        settings["split_z"],
        part_of(Forest, "bal", arrays),
        calibration and (float(calibration[0]), float(calibration[1])),
        exclusive=not settings["recipe"]["paper"],
        screen=part_of(Forest, "screen", arrays),
    )
    return Model(
        _finder_from(settings, arrays), classifier, settings["threshold"], settings["card"]
    )
