"""Writing FITS files.

fitsio only encodes, in memory: it does not report a write that fails when it closes a file.
"""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import fitsio
import numpy as np

from specfind.core.columns import Column
from specfind.core.errors import ConfigError
from specfind.core.stages import Settings
from specfind.core.tables import names_of
from specfind.io.outputs import OutputFile
from specfind.io.raw_hdus import BLOCK_BYTES, Cards

ENCODED_BYTES = 1 << 22  # at a time

Data = np.ndarray | Iterator[np.ndarray]  # a table can come in chunks of one layout
Hdu = tuple[str | None, Data | None, Settings]  # EXTNAME, or None for the primary; data; header


def write_fits(output: OutputFile, hdus: Iterable[Hdu], checksums: bool = False) -> None:
    """Write HDUs, after an empty primary if they bring none; gzipped if the name ends in .gz."""
    check_fits_name(output.path)
    with output.stream() as stream:
        if output.path.suffix.lower() != ".gz":
            _write_hdus(stream, hdus, output.mark, checksums)
            return
        from gzip import GzipFile
        from tempfile import TemporaryFile

        with TemporaryFile(dir=output.path.parent) as plain:
            _write_hdus(plain, hdus, output.mark, checksums)
            plain.seek(0)
            with GzipFile("", "wb", 3, stream, 0) as packed:
                shutil.copyfileobj(plain, packed)


def check_fits_name(path: Path) -> None:
    """Refuse a name that promises text."""
    if path.suffix.lower() in (".csv", ".ecsv", ".json", ".tsv", ".txt"):
        raise ConfigError(f"{path}: this output is a FITS file; name it so")


def column_keywords(layout: np.dtype, declared: Iterable[Column]) -> Settings:
    """The units and descriptions of a table's columns; of namesakes, the last declared counts."""
    known, keywords = {column.name: column for column in declared}, dict[str, str]()
    for number, name in enumerate(layout.names or (), 1):
        if column := known.get(name):
            keywords |= {f"TUNIT{number}": column.unit, f"TCOMM{number}": column.description}
    return {keyword: text for keyword, text in keywords.items() if text}


def _write_hdus(stream: IO[bytes], hdus: Iterable[Hdu], mark: str, checksums: bool) -> None:
    for name, data, header in hdus:
        if name is not None and not stream.tell():
            _write_hdu(stream, None, None, {"ORIGIN": mark}, checksums)
        marked = header | {"ORIGIN": mark} if name is None else header
        _write_hdu(stream, name, data, marked, checksums)


def _write_hdu(
    stream: IO[bytes], name: str | None, data: Data | None, header: Settings, checksum: bool
) -> None:
    start, rows, cards = stream.tell(), 0, b""
    for block in [data] if data is None or checksum else _blocks(data):
        own_cards, content = _encoded(name, block, {} if cards else header, checksum)
        if not cards:
            stream.write(cards := own_cards)
        stream.write(content)
        rows += len(block) if isinstance(block, np.ndarray) else 0
    stream.write(bytes(-stream.tell() % BLOCK_BYTES))
    if not checksum and (axes := Cards(cards)["NAXIS"]):  # the header counted one block's rows
        stream.seek(start + cards.index(b"NAXIS%d  = " % axes) + 10)
        stream.write(b"%20d" % rows)
        stream.seek(0, 2)


def _blocks(data: Data) -> Iterator[np.ndarray]:
    for chunk in _coalesced(data) if isinstance(data, Iterator) else [data]:
        yield from np.array_split(chunk, max(1, min(len(chunk), chunk.nbytes // ENCODED_BYTES)))


def _coalesced(chunks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """Small chunks are joined, since each takes 2 ms to encode whatever its size."""
    waiting, size = [], 0
    for chunk in chunks:
        waiting.append(chunk)
        if (size := size + chunk.nbytes) >= ENCODED_BYTES:
            yield np.concatenate(waiting) if len(waiting) > 1 else chunk
            waiting, size = [], 0
    if waiting:
        yield np.concatenate(waiting)


def _encoded(
    name: str | None, data: Data | None, header: Settings, checksum: bool
) -> tuple[bytes, memoryview]:
    """An HDU's header, and its data without padding."""
    with fitsio.FITS("mem://", "rw") as fits:
        if name is not None:
            fits.write(None)
        is_table = isinstance(data, np.ndarray) and names_of(data)
        fits.write(data, extname=name, header=None if is_table else header)
        if is_table:  # unless told not to, fitsio drops the keywords that describe columns
            fits[-1].write_keys(header, clean=False)
        if checksum:
            fits[-1].write_checksum()
        fits.update_hdu_list()
        offsets, whole = fits[-1].get_offsets(), fits.read_raw()
    cards = whole[offsets["header_start"] : offsets["data_start"]]
    sizes = Cards(cards)
    shape = [sizes[f"NAXIS{axis + 1}"] for axis in range(sizes["NAXIS"])]
    size = abs(sizes["BITPIX"]) // 8 * int(np.prod(shape or 0))
    return cards, memoryview(whole)[offsets["data_start"] :][:size]
