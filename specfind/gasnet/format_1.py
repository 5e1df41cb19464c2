"""Models of format 1, which recorded no recipe, in today's terms."""

import numpy as np

from specfind._ext.continuum import SUMMARY_NAMES
from specfind.gasnet.galaxy_features import BANDS, CENTRE_LINES, fit_names
from specfind.gasnet.recipe import Recipe
from specfind.gasnet.source_trials import ALL_LINE_FEATURES, TRIAL_FEATURES
from specfind.gasnet.templates import Templates, frame_of
from specfind.matching.frame import RestFrame

_RANKED = ("ABSORPTION_EVIDENCE", "GALAXY_EVIDENCE", "OLD_MATCH", "EMISSION_MATCH")
RECIPE = Recipe(
    max_galaxy_redshift=1.05,
    max_source_redshift=1.6,
    galaxy_trials={"OLD": 4, "YOUNG": 2, "EMISSION": 2},
    source_trials=7,
    front_trials=0,
    galaxy_features=(
        *("REDSHIFT", "NEARNESS", "OLD_MATCH", "YOUNG_MATCH", "EMISSION_MATCH"),
        *(f"{it}_{kind}" for it in _RANKED for kind in ("LEAD", "OFFSET")),
        *("EXPLAINED_SHARE", "LEAD_OVER_STAR", *fit_names("ABSORPTION"), *fit_names("GALAXY")),
        *(f"{it}_CENTRE" for it in CENTRE_LINES),
        *(f"LEVEL_{start}" for start, _ in BANDS[:15]),
        *(*SUMMARY_NAMES[:8], "POWER_3_SHARE", "POWER_8_SHARE"),
        *("STAR_EVIDENCE", "STAR_SHARE", "COVERAGE"),
    ),
    source_features=TRIAL_FEATURES[:8],
    line_features=ALL_LINE_FEATURES[: ALL_LINE_FEATURES.index("IS_HA") + 1],
)


def widened(**bases: np.ndarray) -> Templates:
    """Its bases on today's frames, which reach further into the ultraviolet."""
    wide = {}
    for name, values in bases.items():
        frame = frame_of(name)
        then = RestFrame(frame.step, RECIPE.max_galaxy_redshift, frame.error_floor)
        then.check(name, values)
        wide[name] = np.pad(values, ((0, 0), (frame.size - then.size, 0)))
    return Templates(**wide, emitter=wide["galaxy"])  # which none of its features reads
