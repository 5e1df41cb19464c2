"""Our model file: a NumPy .npz archive of plain arrays, with the settings as JSON."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from specfind import __version__
from specfind.errors import ModelError, SpecfindError, first_line
from specfind.files import checksum
from specfind.squeze.classifier import Classifier
from specfind.squeze.forest import Forest
from specfind.squeze.lines import Line
from specfind.squeze.model import Finder, Model
from specfind.squeze.templates import Templates
from specfind.squeze.trials import Recipe

FORMAT = "specfind model"
FORMAT_VERSION = 1
STAGE = "squeze"
MAX_MODEL_BYTES = 2 << 30
SHIPPED = Path(__file__).parents[1] / "models"


def shipped_model(paper: bool) -> Path:
    return SHIPPED / ("squeze-paper.npz" if paper else "squeze.npz")


def load_model(path: Path) -> Model:
    """One of ours, or one of upstream's with its .ini beside it."""
    with _naming(path):
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise ModelError(f"over the limit of {MAX_MODEL_BYTES >> 30} GiB")
        content = path.read_bytes()
        if content.startswith(b"PK"):
            model = _model_from(*_unpacked(content))
        else:
            from specfind.squeze.upstream import load_upstream_model

            model = load_upstream_model(path, content)
    return replace(model, checksum=checksum(content))


def model_bytes(model: Model) -> bytes:
    classifier = model.classifier
    settings = {
        "inputs": classifier.inputs,
        "split_z": classifier.split_z,
        "calibration": classifier.calibration,
        "threshold": model.threshold,
        "card": model.card,
    }
    parts = {f"forest{index}": forest for index, forest in enumerate(classifier.forests)}
    return _packed(model.finder, settings, {**parts, "bal": classifier.bal})


def finder_bytes(finder: Finder) -> bytes:
    """Step 1 alone, for a candidates file to carry."""
    return _packed(finder, {}, {})


def finder_from_bytes(content: bytes, path: Path) -> Finder:
    with _naming(path):
        return _finder_from(*_unpacked(content))


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except SpecfindError as error:
        raise ModelError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None
    except OSError as error:
        raise ModelError(f"{path}: {first_line(error)}") from None
    except (
        *(ValueError, TypeError, LookupError, AttributeError, EOFError, RuntimeError, MemoryError),
        *(zipfile.BadZipFile, zlib.error, SyntaxError),
    ) as error:
        raise ModelError(f"{path}: damaged, or not a model ({first_line(error)})") from None


def _packed(finder: Finder, settings: dict[str, Any], parts: dict[str, Any]) -> bytes:
    identity = {"format": FORMAT, "version": FORMAT_VERSION, "stage": STAGE, "code": __version__}
    text = json.dumps({**identity, "recipe": asdict(finder.recipe), **settings})
    arrays: dict[str, Any] = {"settings": np.frombuffer(text.encode(), np.uint8)}
    for name, part in {**parts, "templates": finder.templates}.items():
        if part is not None:
            arrays |= {f"{name}.{field.name}": getattr(part, field.name) for field in fields(part)}
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def _unpacked(content: bytes) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        if sum(entry.file_size for entry in archive.zip.infolist()) > MAX_MODEL_BYTES:
            raise ModelError(f"unpacks to over the limit of {MAX_MODEL_BYTES >> 30} GiB")
        settings = json.loads(archive["settings"].tobytes()) if "settings" in archive else {}
        if settings.get("format") != FORMAT:
            raise ModelError("not a specfind model")
        if settings["stage"] != STAGE:
            raise ModelError(f"a model for the stage {settings['stage']!r}, not for '{STAGE}'")
        if settings["version"] > FORMAT_VERSION:
            raise ModelError(
                f"its format, version {settings['version']}, is newer than this release reads "
                f"({FORMAT_VERSION}); upgrade specfind"
            )
        return settings, dict(archive)


def _part(kind: Any, name: str, arrays: Mapping[str, np.ndarray]) -> Any:
    found = {key.split(".")[1]: arrays[key] for key in arrays if key.startswith(f"{name}.")}
    return kind(**found) if found else None


def _finder_from(settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Finder:
    recipe = settings["recipe"]
    lines = tuple(Line(it["name"], it["wave"], tuple(it["windows"])) for it in recipe["lines"])
    recipe |= {"lines": lines, "trial_lines": tuple(recipe["trial_lines"])}
    return Finder(Recipe(**recipe), _part(Templates, "templates", arrays))


def _model_from(settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
    calibration = settings["calibration"]
    classifier = Classifier(
        tuple(settings["inputs"]),
        tuple(filter(None, (_part(Forest, f"forest{index}", arrays) for index in range(2)))),
        settings["split_z"],
        _part(Forest, "bal", arrays),
        calibration and (float(calibration[0]), float(calibration[1])),
        exclusive=not settings["recipe"]["paper"],
    )
    return Model(
        _finder_from(settings, arrays), classifier, settings["threshold"], settings["card"]
    )
