"""Finding the files that are the arms of one WEAVE observation, by their contents."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

from specfind.core.errors import InputError
from specfind.io.fits import open_fits
from specfind.surveys.weave.reader import arm_of, fibre_table, is_supertarget


class _Exposure(NamedTuple):
    path: Path
    arm: str | None
    numbers: list[float]  # NCOMB, MJD-OBS and RUN


def arms_together(paths: Sequence[Path]) -> list[list[Path]]:
    """Groups of files with one OBID, or of supertargets with one CNAME, that differ in arm."""
    blocks: dict[Any, list[_Exposure]] = defaultdict(list)
    for path in paths:
        with suppress(InputError), open_fits(path) as file:  # reading it will say why
            block = (
                fibre_table(file, 1)["CNAME"][0]
                if is_supertarget(file)
                else file.keywords.get("OBID")
            )
            numbers = [float(file.keywords.get(key) or 0) for key in ("NCOMB", "MJD-OBS", "RUN")]
            if block and arm_of(file):
                blocks[block].append(_Exposure(path, arm_of(file), numbers))
    return [group for block in blocks.values() for group in _most_alike(block)]


def _most_alike(block: list[_Exposure]) -> list[list[Path]]:
    """A block can hold several exposures and their stack."""

    def distance(pair: tuple[_Exposure, _Exposure]) -> list[float]:
        return [abs(a - b) for a, b in zip(pair[0].numbers, pair[1].numbers, strict=True)]

    groups = {it.path: {it.arm: it.path} for it in block}
    for first, second in sorted(combinations(block, 2), key=distance):
        if groups[first.path].keys().isdisjoint(groups[second.path]):
            both = groups[first.path] | groups[second.path]
            groups |= dict.fromkeys(both.values(), both)
    return [list(group.values()) for path, group in groups.items() if path == min(group.values())]
