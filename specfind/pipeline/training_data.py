"""From files of spectra or of candidates, and truth tables, to a training set."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from specfind.core.errors import ConfigError, InputError
from specfind.core.identifiers import spectrum_codes
from specfind.core.tables import names_of, side_by_side
from specfind.io.catalogue import Catalogue
from specfind.io.fits import open_fits
from specfind.io.inputs import InputFile
from specfind.io.products import CANDIDATES, read_products
from specfind.io.provenance import failures_of
from specfind.io.readers import input_files, reader_for
from specfind.io.truth import Match, Truth
from specfind.matching.sky_mask import load_sky_mask, sky_pixels
from specfind.pipeline.candidates import SEARCH, TABLE
from specfind.pipeline.labelled_spectra import read_all, with_labels
from specfind.pipeline.merge import merged
from specfind.squeze import lines
from specfind.squeze.line_table import chosen_recipe
from specfind.squeze.model import Finder
from specfind.squeze.model_file import finder_from_bytes
from specfind.squeze.training.examples import LabelledCandidates, LabelledSpectra, TrainingSet
from specfind.squeze.trials import Recipe

PAPER_RECIPE = Recipe(True, lines.PAPER_LINES, lines.PAPER_TRIAL_LINES)
DEFAULT_RECIPE = Recipe(False, lines.DEFAULT_LINES, lines.DEFAULT_TRIAL_LINES)


@dataclass(frozen=True)
class TrainingFiles:
    sources: Sequence[str]
    truth: Sequence[Path]
    paper: bool
    sky_mask: Path | None
    line_table: Path | None
    trial_lines: Sequence[str] | None
    extra_columns: Sequence[str]
    catalogues: Sequence[Path]  # of the extra columns; by default the truth tables
    group_by: str | None


def load_training_set(
    files: TrainingFiles, seed: int, cores: int, note: Callable[[str], None]
) -> tuple[TrainingSet, tuple[str, ...]]:
    """The labelled data, and the names that its extra columns have."""
    inputs = input_files(files.sources, note)
    if next((holds for holds in map(_holds_candidates, inputs) if holds is not None), False):
        return _from_candidates(files, note)
    base = PAPER_RECIPE if files.paper else DEFAULT_RECIPE
    recipe = chosen_recipe(base, files.line_table, files.trial_lines)
    if not files.truth:
        raise ConfigError("training from spectra needs --truth")
    truth, catalogue = Truth.read(files.truth, files.group_by), _catalogue(files, files.truth)
    sky_mask = load_sky_mask(files.sky_mask)
    batches, match = with_labels(read_all(inputs, not files.paper, cores), truth)
    _check(truth, match, note)
    if sky_mask is not None:
        for batch in batches:
            batch.ivar[:, sky_pixels(batch.wave, sky_mask)] = 0
    if catalogue:
        batches = [catalogue.attached_to(batch) for batch in batches]
    data = LabelledSpectra(batches, match.labels[match.known], recipe, seed)
    return data, catalogue.names if catalogue else ()


def _catalogue(files: TrainingFiles, otherwise: Sequence[Path]) -> Catalogue | None:
    if files.catalogues and not files.extra_columns:
        raise ConfigError("--catalogue needs --extra-columns, to say which of its columns to use")
    paths = files.catalogues or otherwise
    return Catalogue(paths, files.extra_columns) if files.extra_columns else None


def _check(truth: Truth, match: Match, note: Callable[[str], None]) -> None:
    truth.require_both_classes(match)
    for line in match.notes():
        note(line)


def _holds_candidates(file: InputFile) -> bool | None:
    """False if it holds spectra, and None if neither."""
    with suppress(InputError), open_fits(file.path) as fits:
        if {"ASSUMED_LINE", "PEAK_SIGNIFICANCE"} <= set(fits.columns(1)):
            return True
        reader_for(fits)
        return False
    return None


def _from_candidates(
    files: TrainingFiles, note: Callable[[str], None]
) -> tuple[TrainingSet, tuple[str, ...]]:
    products = read_products(files.sources)
    path, product = products[0][0], merged(products)
    if product.content != CANDIDATES:
        raise InputError(f"{path}: is a result; training needs spectra or candidates")
    if failures := failures_of(product.inputs):  # a model must not come from part of its data
        raise InputError(f"{path}: incomplete, since {failures[0][0]} failed: {failures[0][1]}")
    if files.sky_mask:
        raise ConfigError("--sky-mask cannot change candidates that are already measured")
    if SEARCH not in product.attachments:  # upstream's, which do not record their lines
        finder = Finder(chosen_recipe(PAPER_RECIPE, files.line_table, files.trial_lines))
    elif files.line_table or files.trial_lines:
        raise ConfigError(f"{path}: has its own lines; give yours to `specfind candidates` instead")
    else:
        finder = finder_from_bytes(product.attachments[SEARCH], path)
    if files.paper and not finder.recipe.paper:
        raise ConfigError(f"{path}: was not made with --paper")

    table = product.tables[TABLE]
    _, firsts, rows = np.unique(spectrum_codes(table), return_index=True, return_inverse=True)
    if files.truth:
        truth = Truth.read(files.truth, files.group_by)
    elif "CLASS_PERSON" in names_of(table):
        truth = Truth([path for path, _ in products], group_by=files.group_by)
    else:
        raise ConfigError(f"{path}: holds no labels, so training needs --truth")
    match = truth.match(table[firsts])
    if not files.truth:  # each trial repeats its spectrum's label
        match.counts["duplicate_truth"] = 0
    _check(truth, match, note)
    kept = np.flatnonzero(match.known[rows])
    kept = kept[np.argsort(rows[kept], kind="stable")]
    table, rows = table[kept], (np.cumsum(match.known) - 1)[rows[kept]]
    catalogue = _catalogue(files, files.truth or [path for path, _ in products])
    if catalogue:
        table = side_by_side(table, catalogue.values_for(table))
    data = LabelledCandidates(table, rows, match.labels[match.known], finder)
    return data, catalogue.names if catalogue else ()
