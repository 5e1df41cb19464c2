"""Gzipped files. cfitsio would take five times as long, and hold the whole file in memory."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from specfind.core.errors import InputError, first_line
from specfind.core.files import open_file

GZIP_MAGIC = b"\x1f\x8b"
CHUNK_BYTES = 1 << 18
MAX_UNZIPPED_BYTES = 32 << 30


def first_bytes(path: Path, count: int) -> bytes:
    """The start of a file's content, unzipped if need be; nothing if it cannot be read."""
    with suppress(OSError), open_file(path) as stream:
        if not (start := stream.read(count)).startswith(GZIP_MAGIC):
            return start
        from isal import igzip, isal_zlib

        stream.seek(0)
        with suppress(EOFError, isal_zlib.error):  # type: ignore[arg-type]
            return igzip.open(stream).read(count)
    return b""


def unzipped(stream: IO[bytes], magic: bytes) -> IO[bytes]:
    """A temporary file of the content, or of its start unless that is `magic`. Unlink it."""
    from tempfile import NamedTemporaryFile  # these imports would slow every other run

    from isal import igzip, isal_zlib

    try:
        with ExitStack() as on_failure, igzip.open(stream) as packed:
            plain = on_failure.enter_context(NamedTemporaryFile(prefix="specfind-", delete=False))
            on_failure.callback(Path(plain.name).unlink)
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
