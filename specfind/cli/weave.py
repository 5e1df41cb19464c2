"""specfind weave, with the arguments of APS's aps_squeze.py."""

import argparse
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from specfind.cli import common
from specfind.cli.common import Arguments
from specfind.core.errors import ConfigError

SWITCHES = {
    "sens_corr": (True, "turn counts into flux"),
    "mask_gaps": (True, "widen each fibre's gaps by 10 pixels"),
    "safe_mask_gaps": (True, "mask the bands where any fibre has a gap"),
    "vacuum": (True, "turn air wavelengths into vacuum"),
    "tellurics": (False, "mask the telluric bands"),
    "fill_gap": (False, "interpolate the flux under masks, which upstream's models see"),
    "join_arms": (True, "search the arms as one spectrum"),
    "zall": (False, "also write all of redrock's minima"),
    "cache_Rcsr": (True, "either way, the one resolution matrix is made once"),
    "fig": (False, "also draw each find, in a PDF"),
    "overwrite": (False, "replace existing outputs"),
    "clean_dir": (True, "leave no priors or candidates file"),
}
NEED_REDROCK = ("archetypes", "zall", "chi2_scan")


def add_commands(commands: Any) -> None:
    parser = common.add_command(
        commands,
        "weave",
        weave,
        "specfind weave --infiles stack_1002.fit stack_1001.fit --outpath out --headname H \\",
        "    --model None --srvyconf conf.json --templates rr/ --prob_cut 0.1 --overwrite True",
    )
    add = parser.add_argument
    add("--infiles", nargs="+", type=Path, required=True, metavar="FILE", help="one arm, or both")
    add("--outpath", type=Path, required=True, metavar="DIR")
    add("--headname", required=True, help="the product is HEADNAME_SQUEZE.fits")
    add("--model", type=_optional(Path), help="ours or upstream's; None for the shipped one")
    add("--srvyconf", type=_optional(Path), help="accepted, and not used")
    add("--prob_cut", type=common.number(float, 0, 1), default=0.0, help="(default: 0)")
    for name in ("aps_ids", "mask_aps_ids"):
        add(f"--{name}", type=_listed(int), default=[], metavar="N,N", help="fibres")
    for name in ("targsrvy", "targclass"):
        add(f"--{name}", type=_listed(str.upper), default=[], metavar="A,B")
    circle = "RA,DEC,ARCSEC"
    add("--area", type=_listed(float, 3), default=[], metavar=circle, help="keep this circle")
    add("--mask_areas", type=_listed(float, 3), nargs="*", default=[], metavar=circle)
    add(
        "--wlranges",
        type=_listed(float, 2),
        nargs="*",
        default=[],
        metavar="LOW,HIGH",
        help="per file",
    )
    add(
        "--arms_ratio",
        type=_listed(common.number(float, 1e-6, 1e6)),
        default=[],
        metavar="X,X",
        help="factors for the flux, per file",
    )
    add("--templates", type=_optional(Path), help="redrock's; without them SQUEZE_Z is our own")
    add("--archetypes", type=_optional(Path), help="redrock's")
    add("--nminima", type=common.number(int, 1, 100), default=3, help="(default: 3)")
    add("--mp", type=common.number(int, 0, 4096), default=1, help="cores; 0 for all (default: 1)")
    add(
        "--chi2_scan", type=_optional(Path), metavar="FILE", help="write redrock's scan, in OUTPATH"
    )
    for name, (default, purpose) in SWITCHES.items():
        add(
            f"--{name}",
            type=_word,
            default=default,
            metavar="True|False",
            help=f"{purpose} (default: {default})",
        )
    for name, purpose in (("quiet", "print only errors"), ("debug", "print every fibre's result")):
        add(
            f"--{name}",
            type=_word,
            nargs="?",
            const=True,
            default=False,
            metavar="True|False",
            help=purpose,
        )


def weave(arguments: Arguments) -> None:
    """Stand in for aps_squeze.py in WEAVE's APS pipeline."""
    from specfind.redrock.stage import RedrockStage
    from specfind.report.summary import counted, verdict
    from specfind.squeze.stage import SquezeConfig, SquezeStage
    from specfind.surveys.weave.reader import Preparation, both_arms
    from specfind.surveys.weave.step import selection as weave_input
    from specfind.surveys.weave.step.files import WeaveFiles
    from specfind.surveys.weave.step.product import find_quasars

    a = arguments
    if not a.templates and (option := next((it for it in NEED_REDROCK if getattr(a, it)), None)):
        raise ConfigError(f"--{option} needs redrock, and so --templates")
    if Path(a.headname).name != a.headname:
        raise ConfigError("--headname is part of a file's name; give the directory to --outpath")
    squeze = SquezeStage(SquezeConfig(model=a.model, threads=a.mp or None))
    redrock = a.templates and RedrockStage(
        templates=a.templates, nminima=a.nminima, archetypes=a.archetypes, processes=squeze.threads
    )
    files = WeaveFiles(
        a.outpath,
        a.headname,
        a.overwrite,
        bool(redrock),
        a.zall,
        a.chi2_scan,
        not a.clean_dir,
        a.fig,
    )
    files.check([*a.infiles, *filter(None, (a.model, a.srvyconf, a.templates))])
    areas = [[area for area in given if area] for given in ([a.area], a.mask_areas)]
    selection = weave_input.Selection(a.aps_ids, a.mask_aps_ids, a.targsrvy, a.targclass, *areas)
    preparation = Preparation(a.sens_corr, a.mask_gaps, a.vacuum)
    masking = weave_input.Masking(
        list(filter(None, a.wlranges)), a.arms_ratio, a.safe_mask_gaps, a.tellurics
    )
    with ExitStack() as stack:
        arms = weave_input.prepared_arms(a.infiles, selection, preparation, masking, stack)
        searched = weave_input.searched_spectra(arms, a.join_arms, a.fill_gap)
        joined = searched[0] if len(searched) == 1 else both_arms(arms)
        finds = find_quasars(searched, joined, squeze, a.prob_cut, redrock)
        files.draw(finds, joined, squeze.model)
    files.write(finds, a.infiles, squeze.settings() | {"THRESH": a.prob_cut})
    if a.debug:
        for fibre, row in zip(finds.ids["FIBREID"], finds.result, strict=True):
            common.note(f"fibre {fibre}: {verdict(row)}")
    if not a.quiet:
        if a.srvyconf:
            common.note(f"--srvyconf {a.srvyconf} is not used")
        found = counted(int(finds.chosen.sum()), "row")
        common.show(
            [f"Wrote {files.paths['product']}: {found} from {counted(len(joined), 'fibre')}"]
        )


def _word(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"must be True or False, not {text!r}")
    return text.lower() == "true"


def _optional(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    return lambda text: None if text == "None" else parse(text)


def _listed(parse: Callable[[str], Any], count: int | None = None) -> Callable[[str], list[Any]]:
    def split(text: str) -> list[Any]:
        try:
            values = [] if text == "None" else [parse(it.strip()) for it in text.split(",")]
        except ValueError:
            raise argparse.ArgumentTypeError(f"cannot read {text!r}") from None
        if values and count not in (None, len(values)):
            raise argparse.ArgumentTypeError(f"takes {count} numbers with commas, not {text!r}")
        return values

    return split
