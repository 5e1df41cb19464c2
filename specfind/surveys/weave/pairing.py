"""Finding the blue and the red file of each WEAVE observation, by their headers."""

import gzip
import zlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from specfind.core.errors import InputError
from specfind.io.fits import GZIP_MAGIC, open_fits
from specfind.io.inputs import InputFile
from specfind.io.raw_hdus import BLOCK_BYTES
from specfind.surveys.weave.reader import WeaveReader, camera_of

HEADER_BLOCKS = 100  # the most that are searched for the camera's name


class _Exposure(NamedTuple):
    place: int  # among the inputs
    stacked: float
    mjd: float
    run: float


def paired(files: Sequence[InputFile]) -> list[InputFile]:
    """Each pair becomes one input, in the place of its first file."""
    blocks: dict[tuple[str, str | None], list[_Exposure]] = defaultdict(list)
    for place, file in enumerate(files):
        if len(files) > 1 and _names_a_weave_camera(file.path):
            with suppress(InputError), open_fits(file.path) as fits:  # reading it will say why
                if WeaveReader().recognises(fits) and (block := fits.keywords.get("OBID")):
                    numbers = (
                        float(fits.keywords.get(key) or 0) for key in ("NCOMB", "MJD-OBS", "RUN")
                    )
                    blocks[str(block), camera_of(fits)].append(_Exposure(place, *numbers))
    partners: dict[int, int | None] = {}
    for block in {block for block, _ in blocks}:
        # A block can hold several exposures and their stack: the most alike go together.
        offers = sorted(
            ([abs(a - b) for a, b in zip(blue[1:], red[1:], strict=True)], blue.place, red.place)
            for blue in blocks.get((block, "BLUE"), ())
            for red in blocks.get((block, "RED"), ())
        )
        for _, blue, red in offers:
            if blue not in partners and red not in partners:
                partners[min(blue, red)], partners[max(blue, red)] = max(blue, red), None
    return [
        file if place not in partners else file._replace(partner=files[partner].path)
        for place, file in enumerate(files)
        if (partner := partners.get(place, place)) is not None
    ]


def _names_a_weave_camera(path: Path) -> bool:
    """A glance at the primary header, a hundred times as quick as parsing it."""
    with suppress(OSError, EOFError, zlib.error), path.open("rb") as raw:
        stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(GZIP_MAGIC) else raw
        for _ in range(HEADER_BLOCKS):
            block = stream.read(BLOCK_BYTES)
            if b"'WEAVEBLUE" in block or b"'WEAVERED" in block:
                return True
            if not block or block.endswith(b" " * 77):  # the header's last block
                return False
    return False
