"""`specfind inject`, from files to files."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from specfind import __version__
from specfind.batch.workers import plan_tasks, run_tasks
from specfind.core.errors import InputError
from specfind.core.files import Sources
from specfind.core.progress import progress_bar
from specfind.gasnet.stage import GasnetConfig
from specfind.io.fits_writing import check_fits_name, column_keywords, write_fits
from specfind.io.outputs import OutputFile, starts_like
from specfind.io.readers import input_files
from specfind.io.table_files import write_table
from specfind.io.truth import Truth
from specfind.pipeline.injection import COLUMNS, Counts, Grid, Injection

is_own_table = starts_like("FLUX,Z_FROM,Z_TO,|THRESHOLD,N_GALAXIES,")


class InjectionOutputs(NamedTuple):
    """Where the command writes. A FITS file holds both tables; as CSV they are two files."""

    table: OutputFile
    second_table: OutputFile | None
    figure: OutputFile

    @classmethod
    def checked(
        cls, path: Path, figure: Path | None, overwrite: bool, inputs: Iterable[Path]
    ) -> InjectionOutputs:
        """The outputs for `-o path`, once it is known that they may be written."""
        is_text, stem = path.suffix.lower() == ".csv", Path(path.name.removesuffix(".gz")).stem
        if not is_text:
            check_fits_name(path)
        table = OutputFile(path, "inject", overwrite, list(inputs), is_own_table).checked()
        figure = figure or path.with_name(f"{stem}.png")
        if figure == path:
            raise InputError(f"{path}: cannot hold both the table and the figure")
        second = replace(table, path=path.with_name(f"{stem}-false-finds.csv"))
        return cls(
            table, second.checked() if is_text else None, replace(table, path=figure).checked()
        )


def inject_files(
    sources: Sequence[str],
    config: GasnetConfig,
    grid: Grid,
    redshifts: Sources,
    outputs: InjectionOutputs,
    cores: int,
    note: Callable[[str], None],
) -> tuple[list[str], list[str]]:
    """Measure and write the selection function. Returns it as text, and why any input failed."""
    failures: list[str] = []
    inputs = input_files(sources, note, lambda _, cause: failures.append(cause))
    tasks = plan_tasks(inputs)
    processes = max(min(cores, len(tasks)), 1)
    config = replace(config, threads=cores // processes)
    injection = Injection(config, grid, Truth(redshifts) if redshifts else None)
    total: Counts | None = None
    with progress_bar("injecting", len(inputs), "file") as progress:
        for result in run_tasks(tasks, injection, True, processes, progress):
            failures += [cause for _, cause in result.failures]
            for _, counts in result.made:
                total = counts + total if total else counts
    if not (total and total.galaxies):
        raise InputError(failures[0] if failures else f"{sources[0]}: holds no galaxy to search")

    from specfind.report.figure_style import write_figures
    from specfind.report.selection_function import selection_figure, selection_report

    cells, finds = injection.completeness(total), injection.false_finds(total)
    if outputs.second_table:
        write_table(outputs.table, "COMPLETENESS", cells, {})
        write_table(outputs.second_table, "FALSE_FINDS", finds, {})
    else:
        header = injection.stage.settings() | {"CODEVER": __version__, "NFAILED": len(failures)}
        header |= {"SEED": grid.seed, "RESOLVE": grid.resolution, "ZGIVEN": bool(redshifts)}
        write_fits(
            outputs.table,
            [
                (name, table, header | column_keywords(table.dtype, COLUMNS))
                for name, table in (("COMPLETENESS", cells), ("FALSE_FINDS", finds))
            ],
        )
    write_figures(outputs.figure, [selection_figure(cells, finds, injection.stage.threshold)])
    return selection_report(cells, finds), failures
