"""Asking the system to fetch the next files while the present ones are searched."""

import os
from contextlib import suppress
from pathlib import Path

from specfind.core.errors import InputError
from specfind.io.fits import GZIP_MAGIC, open_fits

NEVER_READ = ("_RESOLUTION", "_NOSS", "ORMASK", "WAVEDISP", "SKY")  # most of a large file's bytes
SMALL_BYTES = 8 << 20


def read_ahead(path: Path) -> None:
    if not hasattr(os, "posix_fadvise"):
        return
    with suppress(OSError, InputError), path.open("rb", buffering=0) as stream:
        spans = [(0, 0)]  # the whole file
        if os.fstat(stream.fileno()).st_size > SMALL_BYTES and stream.read(2) != GZIP_MAGIC:
            with open_fits(path) as file:
                wanted = [at for name, at in file.names.items() if not name.endswith(NEVER_READ)]
                spans = [file.data_span(number) for number in wanted if not file.is_table(number)]
            spans = [(start, stop - start) for start, stop in spans if stop > start]
        for start, size in spans:
            os.posix_fadvise(stream.fileno(), start, size, os.POSIX_FADV_WILLNEED)
