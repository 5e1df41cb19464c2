"""The FITS files that specfind writes: results and candidates."""

import gzip
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from urllib.parse import quote

import fitsio
import numpy as np

from specfind import __version__
from specfind.core.errors import ConfigError, InputError, UnrelatedFileError
from specfind.core.files import replacing
from specfind.core.stages import Settings
from specfind.core.tables import make_table, native_table
from specfind.io.fits import FitsFile, open_fits
from specfind.io.inputs import expand_all

FORMAT_VERSION = 1
RESULT, CANDIDATES = "result", "candidates"
INPUTS = "INPUTS"
PLAIN_CHARACTERS = " /:,;'()[]+=@"  # the rest are percent-encoded, because FITS text is ASCII

Data = np.ndarray | Iterator[np.ndarray]  # a table can come in chunks of one layout
Hdu = tuple[str | None, Data | None, Settings]  # EXTNAME, data, header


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
        N_ROWS=np.array(counts, np.int64),
        ERROR=np.array([_ascii(error) for error in errors]),
    )


def inputs_keeping(inputs: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The INPUTS of a result from which all but the `kept` rows are dropped."""
    fewer = inputs.copy()
    owners = np.repeat(np.arange(len(inputs)), inputs["N_ROWS"])
    fewer["N_ROWS"] = np.bincount(owners[kept], minlength=len(inputs))
    return fewer


def write_product(path: Path, product: Product, overwrite: bool) -> None:
    parts = product.tables, product.settings, product.inputs, product.attachments
    write_tables(path, product.content, *parts, overwrite)


def write_tables(
    path: Path,
    content: str,
    tables: Mapping[str, Data],
    settings: Mapping[str, Settings],
    inputs: np.ndarray,
    attachments: Mapping[str, bytes],
    overwrite: bool,
    part: str = "",
) -> None:
    """`part` lets a resumed run know its own work."""
    header = {"SPECFIND": content, "FORMATV": FORMAT_VERSION, "CODEVER": __version__}
    hdus: list[Hdu] = [(None, None, header | ({"PART": part} if part else {}))]
    for name, table in tables.items():
        hdus.append(
            (name, table, {**header, **settings[name], "SETTINGS": " ".join(settings[name])})
        )
    hdus.append((INPUTS, inputs, {}))
    hdus += [(name, np.frombuffer(data, np.uint8), {}) for name, data in attachments.items()]
    write_fits(path, hdus, overwrite)


def write_fits(path: Path, hdus: Sequence[Hdu], overwrite: bool, checksums: bool = False) -> None:
    """Gzipped if the name ends in .gz."""
    check_fits_name(path)
    with replacing(path, overwrite) as stream:
        if path.suffix.lower() != ".gz":
            _write_hdus(stream, hdus, checksums)
            return
        with (
            TemporaryFile(dir=path.parent) as plain,
            gzip.GzipFile("", "wb", 3, stream, 0) as packed,
        ):
            _write_hdus(plain, hdus, checksums)
            plain.seek(0)
            shutil.copyfileobj(plain, packed)


def check_fits_name(path: Path) -> None:
    if path.suffix.lower() in (".csv", ".ecsv", ".json", ".tsv", ".txt"):
        raise ConfigError(f"{path}: this output is a FITS file; name it so")


def _write_hdus(stream: IO[bytes], hdus: Sequence[Hdu], checksums: bool) -> None:
    """cfitsio can extend a file by its descriptor, but not start one, so HDU 0 is made apart."""
    if hdus[0][0] is not None:
        hdus = [(None, None, {}), *hdus]
    with fitsio.FITS("mem://", "rw") as fits:
        fits.write(hdus[0][1], header=hdus[0][2])
        stream.write(fits.read_raw())
    stream.flush()
    stream.seek(0)
    with fitsio.FITS(f"/dev/fd/{stream.fileno()}", "rw") as fits:
        for name, data, header in hdus[1:]:
            chunks = data if isinstance(data, Iterator) else iter([data])
            first = next(chunks)
            is_table = first is not None and first.dtype.names
            fits.write(first, extname=name, header=None if is_table else header)
            if is_table:  # unless told not to, fitsio drops the keywords that describe columns
                fits[-1].write_keys(header, clean=False)
            for chunk in chunks:
                fits[-1].append(chunk)
        for hdu in fits if checksums else ():
            hdu.write_checksum()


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


def _check_version(file: FitsFile, content: str | None) -> None:
    if content not in (RESULT, CANDIDATES):
        raise UnrelatedFileError(
            "not a result or a candidates file; give one that `specfind run` wrote"
        )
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
    for path, named, _ in expand_all(sources):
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
