"""Gzipped FITS files. cfitsio would take five times as long, and hold the whole file in memory."""

from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO

from isal import igzip, isal_zlib

from specfind.core.errors import InputError, first_line

CHUNK_BYTES = 1 << 18
MAX_UNZIPPED_BYTES = 32 << 30


def unzipped(stream: IO[bytes], magic: bytes) -> IO[bytes]:
    """A nameless temporary file of the content; of its start alone, unless that is `magic`."""
    try:
        with ExitStack() as on_failure, igzip.open(stream) as packed:
            plain = on_failure.enter_context(TemporaryFile())
            plain.write(start := packed.read(len(magic)))
            while start == magic and (chunk := packed.read(CHUNK_BYTES)):
                if plain.tell() > MAX_UNZIPPED_BYTES:
                    raise InputError(f"unzips to over the limit of {MAX_UNZIPPED_BYTES >> 30} GiB")
                plain.write(chunk)
            plain.seek(0)
            on_failure.pop_all()
            return plain
    except (EOFError, igzip.BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
        raise InputError(f"truncated or damaged ({first_line(error)})") from None
    except OSError as error:
        raise InputError(f"cannot be unzipped into TMPDIR ({first_line(error)})") from None
