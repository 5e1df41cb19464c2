"""Many results, or many candidates files, into one."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from specfind.core.errors import InputError
from specfind.core.identifiers import spectrum_codes
from specfind.core.tables import stack_tables
from specfind.io.products import FINDS_ONLY, RESULT, Product

MIXED = "mixed"
NEVER_MIXED = (FINDS_ONLY, "SEARCH")  # these change what the rows and columns mean


def merged(products: Sequence[tuple[Path, Product]], allow_mixed: bool | None = None) -> Product:
    """Products as one. Differing settings are refused; `allow_mixed` is None if it is no option."""
    first_path, first = products[0]
    settings = {name: dict(own) for name, own in first.settings.items()}
    for path, product in products[1:]:
        if set(product.tables) != set(first.tables):
            raise InputError(
                f"{path}: holds {', '.join(product.tables)}, but {first_path} holds "
                f"{', '.join(first.tables)}"
            )
        for name, theirs in product.settings.items():
            ours = first.settings[name]
            for key in (key for key in {**ours, **theirs} if ours.get(key) != theirs.get(key)):
                mixable = key not in NEVER_MIXED and allow_mixed is not None
                if not (mixable and allow_mixed):
                    what = "model" if key == "MODELSUM" else "setting"
                    raise InputError(
                        f"{path}: was made with another {what} than {first_path} "
                        f"({key} is {theirs.get(key)}, not {ours.get(key)})"
                        + ("; add --allow-mixed to merge them anyway" if mixable else "")
                    )
                settings[name][key] = MIXED
    tables = {name: stack_tables([it.tables[name] for _, it in products]) for name in first.tables}
    inputs = stack_tables([product.inputs for _, product in products])
    return _without_mended(Product(first.content, tables, settings, inputs, first.attachments))


def _without_mended(product: Product) -> Product:
    """Drop the failures, and their rows, of inputs that another run has since searched whole."""
    inputs, failed = product.inputs, product.inputs["ERROR"] != ""
    mended = failed & np.isin(inputs["PATH"], inputs["PATH"][~failed]) if failed.any() else failed
    return product.without_inputs(mended)


def repeated_spectra(product: Product) -> int:
    """How many rows of a result repeat an earlier row's identifiers."""
    if product.content != RESULT:
        return 0
    codes = spectrum_codes(product.first_table)
    return len(codes) - int(np.count_nonzero(np.bincount(codes)))
