"""The FITS files that specfind writes: results and candidates."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from specfind import __version__
from specfind.core.columns import DEC, FLAGS, GIVEN, RA, Column
from specfind.core.errors import InputError, UnrelatedFileError
from specfind.core.files import Sources, listed
from specfind.core.flags import Flag
from specfind.core.identifiers import identifier_columns, keyed
from specfind.core.readers import all_declared
from specfind.core.stages import Decision, Settings, stage_declaration
from specfind.core.tables import names_of, native_table, stack_tables
from specfind.io import provenance
from specfind.io.fits import FitsFile, open_fits
from specfind.io.fits_writing import Data, Hdu, column_keywords, write_fits
from specfind.io.inputs import expand_all
from specfind.io.joins import known_key_in
from specfind.io.outputs import OutputFile, starts_like
from specfind.io.repeats import repeated_inputs

FORMAT_VERSION = 1
RESULT, CANDIDATES = "result", "candidates"
INPUTS = "INPUTS"
FINDS_ONLY = "FINDONLY"  # the setting that names the finds to which a result was cut
ALL_FINDS = True  # its value when those of every stage were kept


@dataclass
class Product:
    """What a result or a candidates file holds."""

    content: str  # RESULT or CANDIDATES
    tables: dict[str, np.ndarray]  # by EXTNAME
    settings: dict[str, Settings]  # each table's header keywords
    inputs: np.ndarray  # see provenance.inputs_table
    attachments: dict[str, bytes] = field(default_factory=dict)

    @property
    def first_table(self) -> np.ndarray:
        return next(iter(self.tables.values()))

    @property
    def finds_only(self) -> str | bool | None:
        """The kind of finds, or ALL_FINDS, if the other rows were dropped."""
        return next(iter(self.settings.values())).get(FINDS_ONLY)

    def decisions(self) -> dict[str, Decision]:
        """By table, what the installed stages that made it look for."""
        declared = {name: stage_declaration(name, "decision") for name in self.tables}
        return {
            n: it
            for n, it in declared.items()
            if it and {it.column, "FLAGS"} <= set(names_of(self.tables[n]))
        }

    def keeping(self, rows: np.ndarray) -> Product:
        """A result with only the rows that a mask keeps."""
        inputs = self.inputs.copy()
        inputs["N_ROWS"] = np.bincount(provenance.owners(inputs)[rows], minlength=len(inputs))
        return replace(self, tables={n: it[rows] for n, it in self.tables.items()}, inputs=inputs)

    def without_inputs(self, dropped: np.ndarray) -> Product:
        """Without the inputs that a mask marks, their further arms and, in a result, their rows."""
        if not dropped.any():
            return self
        dropped = dropped[provenance.first_arms(self.inputs)]
        is_result = self.content == RESULT
        kept = self.keeping(~dropped[provenance.owners(self.inputs)]) if is_result else self
        return replace(kept, inputs=kept.inputs[~dropped])

    def find_rows(self, kind: str | bool) -> np.ndarray:
        """Which rows are finds of one kind, such as "quasars", or with ALL_FINDS of any."""
        rows = np.zeros(len(self.first_table), bool)
        for name, decision in self.decisions().items():
            if kind in (decision.plural, ALL_FINDS):
                rows |= self.tables[name][decision.column]
        return rows

    def only_finds(self, kind: str | bool) -> Product:
        """A result with only the finds of that kind, which says so in its settings."""
        settings = {name: own | {FINDS_ONLY: kind} for name, own in self.settings.items()}
        return replace(self.keeping(self.find_rows(kind)), settings=settings)


def product_file(
    path: Path, command: str, overwrite: bool, inputs: Iterable[Path] = ()
) -> OutputFile:
    """Where a command writes a product. Release 0.1.1's products do not name their command."""
    content = {"run": RESULT, "candidates": CANDIDATES}.get(command, "")
    return OutputFile(
        path, command, overwrite, inputs, starts_like(f"SIMPLE.*SPECFIND= '{content}")
    )


def product_hdus(
    product: Product, keywords: Settings | None = None, chunks: Mapping[str, Data] | None = None
) -> list[Hdu]:
    """A product's HDUs, with more `keywords` in the primary header.

    chunks: the rows of each table, if the product's own tables only show their layout.
    """
    header = {"SPECFIND": product.content, "FORMATV": FORMAT_VERSION, "CODEVER": __version__}
    hdus: list[Hdu] = [(None, None, header | (keywords or {}))]
    for name, table in product.tables.items():
        settings = product.settings[name] | {"SETTINGS": " ".join(product.settings[name])}
        about = {"KEYS": " ".join(identifier_columns(table))} | described(table, name)
        hdus.append((name, chunks[name] if chunks else table, header | settings | about))
    hdus.append((INPUTS, product.inputs, column_keywords(product.inputs.dtype, provenance.COLUMNS)))
    return hdus + [(n, np.frombuffer(it, np.uint8), {}) for n, it in product.attachments.items()]


def described(table: np.ndarray, stage: str, more: Sequence[Column] = ()) -> Settings:
    """The keywords that describe those of a table's columns that a stage or a reader declares."""
    own = stage_declaration(stage, "columns") or ()
    return column_keywords(
        table.dtype, [RA, DEC, FLAGS, *GIVEN, *all_declared("columns"), *own, *more]
    )


def write_product(output: OutputFile, product: Product) -> None:
    write_fits(output, product_hdus(product))


def read_product(path: Path) -> Product:
    """Read one of ours, or upstream SQUEzE's candidates, which have no settings."""
    with open_fits(path) as file:
        content = file.keywords.get("SPECFIND")
        if content is None and "CANDIDATES" in file.names:
            table = native_table(file.named("CANDIDATES").read(upper=True))
            table = keyed(table, known_key_in(names_of(table)) or ("SPECID",))
            inputs = provenance.inputs_table([(path, len(table))])
            return Product(CANDIDATES, {"CANDIDATES": table}, {"CANDIDATES": {}}, inputs)
        _check_version(file, content)
        file.require_whole()
        product = Product(content, {}, {}, read_inputs(file))
        for name, number in list(file.names.items())[1:]:
            if not file.is_table(number):
                product.attachments[name] = file.hdu(number).read().tobytes()
            elif "SPECFIND" in (header := file.hdu(number).read_header()):
                product.tables[name] = native_table(file.hdu(number).read())
                product.settings[name] = {
                    it: header[it] for it in (header["SETTINGS"] or "").split()
                }
        return product if "ORIGIN" in file.keywords else _migrated(product)


def read_inputs(file: FitsFile) -> np.ndarray:
    """An open product's INPUTS table."""
    return native_table(file.named(INPUTS).read())


def read_products(sources: Sources) -> list[tuple[Path, Product]]:
    """Read the products that files, directories and @lists name; a scan passes over other files.

    Spectra that were searched again into a scanned directory count once.
    What failed in the runs into a scanned directory is added to the last product's INPUTS.
    """
    names, products = listed(sources), dict[Path, tuple[Path, Product]]()
    files = expand_all(names)
    for path, named, _ in files:
        if path.resolve() in products:
            raise InputError(f"{path}: is given twice")
        try:
            products[path.resolve()] = path, read_product(path)
        except UnrelatedFileError:
            if named:
                raise
    if not products:
        raise InputError(f"{', '.join(names)}: holds no result or candidates file")
    scanned = [path.parent for path, named, _ in files if not named] + [Path(it) for it in names]
    found = _each_once(list(products.values()), {path for path, named, _ in files if not named})
    for directory in dict.fromkeys(scanned):
        if failures := provenance.failures_in(directory):
            _add_failures(
                [it for path, it in found if path.parent == directory], failures, found[-1][1]
            )
    return found


def _each_once(found: list[tuple[Path, Product]], scanned: set[Path]) -> list[tuple[Path, Product]]:
    """Among the results of one directory and one set-up, the newest speaks for an input."""
    groups, products = defaultdict(list), dict(found)
    for path, product in found:
        if path in scanned and product.content == RESULT:
            groups[path.parent, repr(product.settings)].append(path)
    for paths in (it for it in groups.values() if len(it) > 1):
        paths.sort(key=lambda path: -path.stat().st_mtime_ns)
        marks = repeated_inputs([(products[it].inputs, products[it].first_table) for it in paths])
        for path, repeated in zip(paths, marks, strict=True):
            products[path] = products[path].without_inputs(repeated)
    return list(products.items())


def _add_failures(products: list[Product], failures: dict[Path, str], last: Product) -> None:
    """An input that is listed as failed may have rows too: stale ones, or of a failed stage."""
    unplaced = dict(failures)
    for product in products:
        paths = provenance.recorded_paths(product.inputs)
        errors = [failures.get(path, "") for path in paths]
        product.inputs = provenance.with_errors(product.inputs, errors)
        for path in paths:
            unplaced.pop(path, None)
    last.inputs = stack_tables([last.inputs, provenance.inputs_table([], unplaced.items())])


def _migrated(product: Product) -> Product:
    """Release 0.1.1 had a keyword for quasars alone, and recorded failed batches only as flags."""
    for name, settings in product.settings.items():
        if settings.pop("QSOONLY", False):
            settings[FINDS_ONLY] = "quasars"
        if product.content == RESULT and "FLAGS" in names_of(table := product.tables[name]):
            failed = provenance.owners(product.inputs)[table["FLAGS"] & Flag.STAGE_FAILED != 0]
            errors = np.isin(np.arange(len(product.inputs)), failed)
            message = f"the stage '{name.lower()}' failed"
            product.inputs = provenance.with_errors(product.inputs, np.where(errors, message, ""))
    return product


def _check_version(file: FitsFile, content: str | None) -> None:
    if content not in (RESULT, CANDIDATES):
        raise UnrelatedFileError(
            "not a result or a candidates file; give one that `specfind run` wrote"
        )
    if file.keywords["FORMATV"] > FORMAT_VERSION:
        raise InputError(
            f"its format, version {file.keywords['FORMATV']}, is newer than this release reads "
            f"({FORMAT_VERSION}); upgrade specfind"
        )
