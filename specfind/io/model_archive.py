"""The model file: a NumPy .npz archive of plain arrays, with the settings as JSON."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import fields
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from specfind import __version__
from specfind.core.errors import ModelError, SpecfindError, first_line
from specfind.core.files import open_file

FORMAT = "specfind model"
FORMAT_VERSION = 2
ZIP_MAGIC = b"PK"
MAX_MODEL_BYTES = 2 << 30
UNCOMPRESSED_BYTES = 4 << 20  # a smaller model is not compressed, so that it loads sooner
SHIPPED = Path(__file__).parents[1] / "models"


def read_model_file(path: Path) -> bytes:
    """The bytes of a model, if they are within the limit."""
    with open_file(path) as stream:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise ModelError(f"over the limit of {MAX_MODEL_BYTES >> 30} GiB")
        return stream.readall()


def is_model_of(stage: str, path: Path) -> bool:
    """Whether the file is a model for that stage, of any version."""
    with (
        suppress(Exception),
        zipfile.ZipFile(path) as archive,
        archive.open("settings.npy") as text,
    ):
        settings = json.loads(np.load(text).tobytes())
        return (settings["format"], settings["stage"]) == (FORMAT, stage)
    return False


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Whatever goes wrong with a model in the block becomes an error that names its file."""
    try:
        yield
    except SpecfindError as error:
        raise ModelError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None
    except OSError as error:
        raise ModelError(f"{path}: {first_line(error)}") from None
    except (
        *(ValueError, TypeError, LookupError, AttributeError, EOFError, RuntimeError, MemoryError),
        *(zipfile.BadZipFile, zlib.error, SyntaxError, TokenError),
    ) as error:
        raise ModelError(f"{path}: damaged, or not a model ({first_line(error)})") from None


def packed(stage: str, settings: dict[str, Any], parts: dict[str, Any]) -> bytes:
    """Each part is a dataclass of arrays, or None."""
    identity = {"format": FORMAT, "version": FORMAT_VERSION, "stage": stage, "code": __version__}
    text = json.dumps({**identity, **settings})
    arrays: dict[str, Any] = {"settings": np.frombuffer(text.encode(), np.uint8)}
    for name, part in parts.items():
        if part is not None:
            arrays |= {f"{name}.{field.name}": getattr(part, field.name) for field in fields(part)}
    buffer = io.BytesIO()
    is_large = sum(values.nbytes for values in arrays.values()) > UNCOMPRESSED_BYTES
    (np.savez_compressed if is_large else np.savez)(buffer, **arrays)
    return buffer.getvalue()


def unpacked(stage: str, content: bytes) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    if not content.startswith(ZIP_MAGIC):
        raise ModelError("not a model" if content else "the file is empty")
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        if sum(entry.file_size for entry in archive.zip.infolist()) > MAX_MODEL_BYTES:
            raise ModelError(f"unpacks to over the limit of {MAX_MODEL_BYTES >> 30} GiB")
        settings = json.loads(archive["settings"].tobytes()) if "settings" in archive else {}
        if settings.get("format") != FORMAT:
            raise ModelError("not a specfind model")
        if settings["stage"] != stage:
            raise ModelError(f"a model for the stage {settings['stage']!r}, not for '{stage}'")
        if settings["version"] > FORMAT_VERSION:
            raise ModelError(
                f"its format, version {settings['version']}, is newer than this release reads "
                f"({FORMAT_VERSION}); upgrade specfind"
            )
        return settings, dict(archive)


def part_of(kind: Any, name: str, arrays: Mapping[str, np.ndarray]) -> Any:
    found = {key.split(".")[1]: arrays[key] for key in arrays if key.startswith(f"{name}.")}
    return kind(**found) if found else None
