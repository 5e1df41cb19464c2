"""The columns of the SQUEZE table."""

from specfind.core.columns import FLAGS, SNR, Column
from specfind.core.stages import Decision
from specfind.squeze.trials import Recipe

ALTERNATIVES = 3
COLUMNS: tuple[Column, ...] = (
    Column("IS_QSO", "?", "PROB is above the threshold"),
    Column("PROB", "f4", "Probability that this is a quasar at Z"),
    Column("Z", "f8", "Refined redshift of the best trial"),
    Column("ZERR", "f4", "1-sigma error of Z"),
    Column("Z_TRY", "f8", "Redshift from the peak alone"),
    Column("ASSUMED_LINE", "U", "The line that the peak was taken for"),
    Column("PROB_BAL", "f4", "Probability of broad absorption, if the find is right"),
    Column("Z_ALT", f"{ALTERNATIVES}f4", "The next-best redshifts"),
    Column("PROB_ALT", f"{ALTERNATIVES}f4", "Probabilities of Z_ALT"),
    SNR,
    FLAGS,
)
QUASAR = Decision("quasar", "quasars", "IS_QSO", "PROB", "Z", ("QSO", "BAL_QSO"), "SNR")


def model_columns(recipe: Recipe) -> tuple[Column, ...]:
    """COLUMNS, with ASSUMED_LINE as wide as this search's names of lines."""
    text = f"U{max(map(len, ('none', *recipe.trial_lines)))}"
    return tuple(it._replace(dtype=text) if it.dtype == "U" else it for it in COLUMNS)
