"""The FITS files that specfind writes: results and candidates."""

import gzip
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import fitsio
import numpy as np

from specfind import __version__
from specfind.errors import InputError, UnrelatedFileError
from specfind.files import write_whole
from specfind.io.fits import FitsFile, open_fits
from specfind.io.inputs import expand_all
from specfind.tables import columns_of, make_table

FORMAT_VERSION = 1
RESULT, CANDIDATES = "result", "candidates"
INPUTS = "INPUTS"
PLAIN_CHARACTERS = " /:,;'()[]+=@"  # the rest are percent-encoded, because FITS text is ASCII

Settings = dict[str, Any]
Hdu = tuple[str | None, np.ndarray | None, Settings]  # EXTNAME, data, header


@dataclass
class Product:
    content: str  # RESULT or CANDIDATES
    tables: dict[str, np.ndarray]  # by EXTNAME
    settings: dict[str, Settings]  # each table's header keywords
    inputs: np.ndarray  # see inputs_table
    attachments: dict[str, bytes] = field(default_factory=dict)


def inputs_table(read: list[tuple[Path, int]], failures: list[tuple[Path, str]]) -> np.ndarray:
    """The files that gave the rows, in order, then those that failed."""
    rows = [(path, count, "") for path, count in read] + [(path, 0, why) for path, why in failures]
    paths, counts, errors = zip(*rows, strict=True)
    here = Path.cwd()
    return make_table(
        PATH=np.array([_ascii(str(here / path)) for path in paths]),
        N_SPECTRA=np.array(counts, np.int64),
        ERROR=np.array([_ascii(error) for error in errors]),
    )


def write_product(path: Path, product: Product, overwrite: bool) -> None:
    header = {"SPECFIND": product.content, "FORMATV": FORMAT_VERSION, "CODEVER": __version__}
    hdus: list[Hdu] = [(None, None, header)]
    for name, table in product.tables.items():
        names = " ".join(product.settings[name])
        hdus.append((name, table, {**header, **product.settings[name], "SETTINGS": names}))
    hdus.append((INPUTS, product.inputs, {}))
    hdus += [
        (name, np.frombuffer(data, np.uint8), {}) for name, data in product.attachments.items()
    ]
    write_fits(path, hdus, overwrite)


def write_fits(path: Path, hdus: list[Hdu], overwrite: bool) -> None:
    """Gzipped if the name ends in .gz."""
    with fitsio.FITS("mem://", "rw") as fits:
        for name, data, header in hdus:
            fits.write(data, extname=name, header=header)
        content = fits.read_raw()
    packed = path.suffix.lower() == ".gz"
    write_whole(path, gzip.compress(content, 3, mtime=0) if packed else content, overwrite)


def read_product(path: Path) -> Product:
    """One of ours, or upstream's candidates, which have no settings."""
    with open_fits(path) as file:
        content = file.header.get("SPECFIND")
        hdus = {hdu.get_extname().upper(): hdu for hdu in file.fits}
        if content is None and "CANDIDATES" in hdus:
            table = native_table(hdus["CANDIDATES"].read(upper=True))
            inputs = inputs_table([(path, len(table))], [])
            return Product(CANDIDATES, {"CANDIDATES": table}, {"CANDIDATES": {}}, inputs)
        _check_version(file, content)
        if INPUTS not in hdus:
            raise InputError(f"truncated: the {INPUTS} table is missing")
        product = Product(content, {}, {}, native_table(hdus.pop(INPUTS).read()))
        for name, hdu in list(hdus.items())[1:]:
            if hdu.get_exttype() == "IMAGE_HDU":
                product.attachments[name] = hdu.read().tobytes()
            else:
                header = hdu.read_header()
                product.tables[name] = native_table(hdu.read())
                keys = (header.get("SETTINGS") or "").split()
                product.settings[name] = {key: header[key] for key in keys}
        return product


def native_table(table: np.ndarray) -> np.ndarray:
    """In this machine's byte order, and without the padding of FITS strings."""
    return make_table(
        **{
            name: np.strings.strip(values) if values.dtype.kind == "U" else values
            for name, values in columns_of(table).items()
        }
    )


def _check_version(file: FitsFile, content: str | None) -> None:
    if content not in (RESULT, CANDIDATES):
        raise UnrelatedFileError("not a result or a candidates file")
    if file.header["FORMATV"] > FORMAT_VERSION:
        raise InputError(
            f"its format, version {file.header['FORMATV']}, is newer than this release reads "
            f"({FORMAT_VERSION}); upgrade specfind"
        )


def _ascii(text: str) -> str:
    return quote(text, PLAIN_CHARACTERS, errors="surrogateescape")


def read_products(sources: Sequence[str]) -> list[tuple[Path, Product]]:
    """Those that files, directories and @lists name; a scan passes over other files."""
    products: dict[Path, tuple[Path, Product]] = {}
    for path, named in expand_all(sources):
        if path.resolve() in products:
            raise InputError(f"{path}: is given twice")
        try:
            products[path.resolve()] = path, read_product(path)
        except UnrelatedFileError:
            if named:
                raise
    if not products:
        raise InputError(f"{', '.join(sources)}: holds no result or candidates file")
    return list(products.values())
