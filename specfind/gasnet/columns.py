"""The columns of the GASNET table."""

from specfind.core.columns import FLAGS, SNR, Column, dtype_of
from specfind.core.lines import SOURCE_LINES
from specfind.core.stages import Decision

BRIGHT_LINES = 6
LINE_SEEN = 3.0  # the signal-to-noise from which a line counts in N_LINES
_PER_LINE = f"{len(SOURCE_LINES)}f4"
COLUMNS = (
    Column("IS_CANDIDATE", "?", "Passes the selection of lens candidates"),
    Column("P_LENS", "f4", "Score for a source at Z_SOURCE"),
    Column("Z_SOURCE", "f8", "Best trial redshift behind the galaxy"),
    Column("ZERR_SOURCE", "f4", "Error of Z_SOURCE"),
    Column("Z_LENS", "f8", "Redshift of the foreground galaxy"),
    Column("ZERR_LENS", "f4", "Error of Z_LENS"),
    Column("P_GALAXY", "f4", "Probability that this is a galaxy at Z_LENS"),
    Column("P_STAR", "f4", "Probability that this is a star"),
    Column("SNR_LINES", "f4", "Mean signal-to-noise of the source's covered lines"),
    Column("N_LINES", "i2", "How many of them reach a signal-to-noise of 3"),
    Column(
        "LINE_WAVE", _PER_LINE, "[O II], H gamma, H beta, [O III] 4960, 5008, H alpha", "Angstrom"
    ),
    Column("LINE_SNR", _PER_LINE, "Signal-to-noise of the lines of LINE_WAVE"),
    Column("LINE_FLUX", _PER_LINE, "Their fluxes, in the input's unit times Angstrom"),
    Column("LINE_FLUX_ERR", _PER_LINE, "Errors of LINE_FLUX"),
    Column("BRIGHT_WAVE", f"{BRIGHT_LINES}f4", "The spectrum's brightest narrow lines", "Angstrom"),
    Column("BRIGHT_FLUX", f"{BRIGHT_LINES}f4", "Their rough fluxes, in the unit of LINE_FLUX"),
    SNR,
    FLAGS,
)
RESULT = dtype_of(COLUMNS)
LENS = Decision(
    "lens", "lenses", "IS_CANDIDATE", "P_LENS", "Z_SOURCE",
    tie_breaker="SNR_LINES", same_velocity=500.0,
)  # fmt: skip
