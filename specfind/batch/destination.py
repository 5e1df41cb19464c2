"""Where a run's results go, and what becomes of the earlier results that are there."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from specfind import __version__
from specfind.batch.jobs import Job
from specfind.batch.parts import state_of
from specfind.core.errors import InputError, NameTakenError, OutputError
from specfind.core.files import RealPaths, checksum, output_errors
from specfind.core.stages import Settings
from specfind.io.fits import open_fits, without_fits_suffix
from specfind.io.fits_writing import check_fits_name
from specfind.io.inputs import InputFile, listings_in
from specfind.io.outputs import OutputFile
from specfind.io.products import product_file, read_inputs
from specfind.io.provenance import recorded_paths, was_read

LIST_SUFFIXES = (".txt", ".lst", ".list", ".lis")
TOLD_APART = re.compile(r"-[0-9a-f]{8}(?=\.fits$)")  # added to a name that other inputs have taken


class EarlierResult(NamedTuple):
    path: Path
    inputs: frozenset[str]  # the real paths of those that it has rows of
    same_job: bool  # the command, its options and the release are this run's
    complete: bool
    current: bool  # complete, and its inputs have not changed since


class Destination:
    """One file for everything; or a directory, with a file for each multi-object input.

    An earlier result is replaced with `overwrite`, or if the same job left it incomplete.
    """

    def __init__(
        self,
        output: str | None,
        sources: Sequence[str],
        files: Sequence[InputFile],
        job: Job,
        overwrite: bool,
    ) -> None:
        self.splits = output is not None and (output.endswith(os.sep) or os.path.isdir(output))  # noqa: PTH112
        self.directory = Path(output or "") if self.splits else Path()
        name = output_name(sources[0]) if len(sources) == 1 else "specfind.fits"
        self.shared = Path(output) if output and not self.splits else self.directory / name
        check_fits_name(self.shared)
        with output_errors(self.directory):
            self.directory.mkdir(parents=True, exist_ok=True)
        self._real = RealPaths()
        self._files, self._sources, self._overwrite = files, sources, overwrite
        self._command = job.command
        self._protected = [*listings_in(sources), *job.also_read]
        self._protected += [path for file in files if file.named for path in file.paths]
        self.settings = state_of(ascii((__version__, job.command, job.settings)), job.also_read)
        # Named after the inputs too, since the jobs of an array often share an output directory.
        places = [Path(source.removeprefix("@")).absolute() for source in sources]
        tag = checksum(ascii(places).encode())[:8]
        self.parts = self.shared.with_name(f".{self.shared.name}.{tag}.parts")
        self.kept: list[Path] = []
        self._outdated: dict[Path, EarlierResult] = {}
        self._holders: dict[str, Path] = {}  # the outdated result of each input
        if not self.splits:
            if earlier := self._earlier(self.shared):
                self._outdated[self.shared] = earlier
            self._file(self.shared, earlier, self._real_paths if earlier else set()).checked()

    def undone(self) -> list[InputFile]:
        """The inputs, less those whose current results in a directory are kept."""
        if not self.splits:
            return list(self._files)
        taken, done = defaultdict(list), set[str]()
        for path in self.directory.iterdir():
            for name in {path.name, TOLD_APART.sub("", path.name)}:
                taken[name].append(path)
        names = [output_name(str(file.path)) for file in self._files] if taken else []
        for path in {path for name in {self.shared.name, *names} for path in taken.get(name, ())}:
            earlier = self._earlier(path)
            if earlier is None or not all(map(self.covers, earlier.inputs)):
                continue
            if not (self._overwrite or earlier.same_job):
                raise OutputError(
                    f"{path}: exists already, made with other settings or by another release; "
                    "add --overwrite to replace it"
                )
            if earlier.current and not self._overwrite:
                self.kept.append(path)
                done |= earlier.inputs
            else:
                self._outdated[path] = earlier
                self._holders |= dict.fromkeys(earlier.inputs, path)
        return [
            it for it in self._files if not (done and done.issuperset(map(self._real, it.paths)))
        ]

    def covers(self, path: str | Path) -> bool:
        """Whether the run was given that file, or a directory that holds or held it."""
        return (real := self._real(path)) in self._real_paths or real.startswith(
            self._real_directories
        )

    def write(self, inputs: np.ndarray, own_file: bool, write: Callable[..., None]) -> Path:
        """Choose a file for the result of these INPUTS; call `write` with it and its keywords."""
        paths = recorded_paths(inputs[was_read(inputs)])
        keywords: Settings = {"JOBSUM": self.settings, "STATESUM": state_of(self.settings, paths)}
        real = set(map(self._real, paths)) if self._outdated else set()
        holders = dict.fromkeys(map(self._holders.get, real) if self.splits else [self.shared])
        replaced = [self._outdated[path] for path in holders if path in self._outdated]
        name = self.directory / output_name(str(paths[0])) if own_file else self.shared
        if replaced or not self.splits:
            files = [self._file(it.path, it, real).checked() for it in replaced]
            output = files[0] if files else self._file(name, None, real)
            write(output, keywords)
            for earlier in replaced:
                del self._outdated[earlier.path]
                if earlier.path != output.path:
                    _set_aside(earlier.path)
            return output.path
        if not os.path.lexists(name):
            with suppress(NameTakenError):  # by another job, just now
                write(replace(self._file(name, None, real), overwrite=False), keywords)
                return name
        name = name.with_stem(f"{name.stem}-{checksum(ascii(paths).encode())[:8]}")
        write(self._file(name, None, real), keywords)
        return name

    def set_aside_stale(self, failed: Sequence[Path]) -> list[tuple[Path, Path]]:
        """Hide the results of inputs that have changed and now fail. Returns old and new names.

        An input that is merely missing, as on a disk that is not mounted, keeps its result.
        """
        broken = {self._real(path) for path in failed if self._overwrite or path.exists()}
        stale = [it for it in self._outdated.values() if self.splits and it.inputs <= broken]
        return [(it.path, _set_aside(it.path)) for it in stale]

    def _file(self, path: Path, earlier: EarlierResult | None, inputs: set[str]) -> OutputFile:
        completes = (
            earlier and earlier.same_job and not earlier.complete and earlier.inputs <= inputs
        )
        overwrite = self._overwrite or bool(completes)
        if earlier and earlier.same_job and not (overwrite or earlier.current):
            raise NameTakenError(
                f"{path}: exists already, but an input has changed or gone since; "
                "add --overwrite to replace it"
            )
        return product_file(path, self._command, overwrite, self._protected)

    def _earlier(self, path: Path) -> EarlierResult | None:
        with suppress(InputError, OutputError):
            if not (path.is_file() and product_file(path, self._command, True).checked()):
                return None
            with open_fits(path) as file:
                file.require_whole()
                inputs, keywords = read_inputs(file), file.keywords
            paths, complete = recorded_paths(inputs[was_read(inputs)]), not any(inputs["ERROR"])
            current = complete and keywords.get("STATESUM") == state_of(self.settings, paths)
            same_job = keywords.get("JOBSUM") == self.settings
            return EarlierResult(
                path, frozenset(map(self._real, paths)), same_job, complete, current
            )
        return None

    @cached_property
    def _real_paths(self) -> set[str]:
        paths = [*listings_in(self._sources), *(path for it in self._files for path in it.paths)]
        return set(map(self._real, paths))

    @cached_property
    def _real_directories(self) -> tuple[str, ...]:
        return tuple(os.path.join(self._real(it), "") for it in self._sources if os.path.isdir(it))  # noqa: PTH112, PTH118


def output_name(source: str) -> str:
    """The default name of the result of a file, a directory or an @list."""
    name = Path(os.path.abspath(source.removeprefix("@"))).name  # noqa: PTH100 - a link keeps its name
    is_listing = source.startswith("@") and name.lower().endswith(LIST_SUFFIXES)
    return f"specfind-{Path(name).stem if is_listing else without_fits_suffix(name)}.fits"


def _set_aside(path: Path) -> Path:
    with output_errors(path):
        return path.replace(path.with_name(f".{path.name}.stale"))
