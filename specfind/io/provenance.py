"""Which files a product's rows came from, and which failed: its INPUTS table and failed lists."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from specfind.core.columns import Column
from specfind.core.files import checksum, output_errors, written_whole
from specfind.core.tables import columns_of, make_table

COLUMNS = (
    Column("PATH", "U", "The input file, percent-encoded"),
    Column("N_SPECTRA", "i8", "How many spectra it gave"),
    Column("N_ROWS", "i8", "How many of them are kept here"),
    Column("ERROR", "U", "Why it, or a stage on its spectra, failed"),
)
PLAIN_CHARACTERS = " /:,;'()[]+=@"  # the rest are percent-encoded, because FITS text is ASCII
FAILED_LISTS = f"failed-{'[0-9a-f]' * 8}.txt"
CAUSES_APART = "; and "
UNFINISHED = ".*.parts"


def inputs_table(
    read: Iterable[tuple[Path, int]], failures: Iterable[tuple[Path, str]] = ()
) -> np.ndarray:
    """The files that gave the rows, in order and each with its count; then those that failed.

    The further arms of an observation follow its first file, with a count of 0.
    """
    rows = [(path, count, "") for path, count in read] + [(path, 0, why) for path, why in failures]
    here, counts = Path.cwd(), np.array([count for _, count, _ in rows], np.int64)
    return make_table(
        PATH=np.array([_ascii(str(here / path)) for path, _, _ in rows], str),
        N_SPECTRA=counts,
        N_ROWS=counts,
        ERROR=np.array([_ascii(error) for _, _, error in rows], str),
    )


def with_errors(inputs: np.ndarray, errors: Sequence[str] | np.ndarray) -> np.ndarray:
    """The table with these errors, for the inputs that gave spectra and have none yet."""
    new = np.where(inputs["N_SPECTRA"] > 0, [_ascii(it) if it else "" for it in errors], "")
    return make_table(
        **columns_of(inputs) | {"ERROR": np.where(inputs["ERROR"] == "", new, inputs["ERROR"])}
    )


def plain_paths(inputs: np.ndarray) -> list[str]:
    return list(map(_plain, inputs["PATH"].tolist()))


def recorded_paths(inputs: np.ndarray) -> list[Path]:
    return list(map(Path, plain_paths(inputs)))


def first_arms(inputs: np.ndarray) -> np.ndarray:
    """For each input, the row of its observation's first file; usually its own."""
    leads = (inputs["N_SPECTRA"] > 0) | ~was_read(inputs)
    return np.maximum.accumulate(np.arange(len(inputs)) * leads)


def was_read(inputs: np.ndarray) -> np.ndarray:
    """Which inputs could be read, whatever the stages then made of them."""
    return (inputs["N_SPECTRA"] > 0) | (inputs["ERROR"] == "")


def failures_of(inputs: np.ndarray) -> list[tuple[Path, str]]:
    """The inputs that failed, in whole or in part, each with the cause."""
    failed = inputs[inputs["ERROR"] != ""]
    return list(zip(recorded_paths(failed), map(_plain, failed["ERROR"].tolist()), strict=True))


def owners(inputs: np.ndarray) -> np.ndarray:
    """For each row of a result, the row of its input."""
    return np.repeat(np.arange(len(inputs)), inputs["N_ROWS"])


def failures_in(directory: Path) -> dict[Path, str]:
    """What the runs into a directory left undone: failed inputs, and unfinished work."""
    failures: dict[Path, str] = {}
    for listing in sorted(directory.glob(FAILED_LISTS)):
        failures |= dict.fromkeys(_listed(listing), f"it is listed in {listing}")
    for parts in sorted(directory.glob(UNFINISHED)):
        failures[parts.absolute()] = "a run has not finished; repeat its command, or remove this"
    return failures


def update_failed_lists(
    directory: Path, failed: Sequence[Path], was_tried: Callable[[Path], bool]
) -> Path | None:
    """List a run's failed inputs as an @list, and strike what it tried from earlier lists."""
    lists = {listing: _listed(listing) for listing in directory.glob(FAILED_LISTS)}
    left = {it: [path for path in paths if not was_tried(path)] for it, paths in lists.items()}
    own = list(dict.fromkeys(path.absolute() for path in failed))
    name = directory / f"failed-{checksum(ascii(own).encode())[:8]}.txt"
    for listing, paths in [(name, own), *(it for it in left.items() if it[0] != name)]:
        if not paths:
            with output_errors(listing):
                listing.unlink(missing_ok=True)
        elif paths != lists.get(listing):
            with written_whole(listing) as stream:
                stream.writelines(b"%b\n" % os.fsencode(path) for path in paths)
    return name if own else None


def _listed(listing: Path) -> list[Path]:
    with suppress(FileNotFoundError):  # another run has just finished with it
        return [Path(os.fsdecode(line)) for line in listing.read_bytes().splitlines() if line]
    return []


def _ascii(text: str) -> str:
    return quote(text, PLAIN_CHARACTERS, errors="surrogateescape")


def _plain(text: str) -> str:
    return unquote(text, errors="surrogateescape")
