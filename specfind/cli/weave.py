"""specfind weave, with the arguments of APS's aps_squeze.py."""

import argparse
import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from specfind.cli import common
from specfind.cli.common import Arguments
from specfind.core.errors import ConfigError, InputError

EXAMPLES = (
    "specfind weave --infiles stack_1002.fit stack_1001.fit --outpath out --headname H \\",
    "    --model None --srvyconf conf.json --templates rr/ --prob_cut 0.1 --overwrite True",
)
TRUE_WORDS, FALSE_WORDS = ("true", "t", "yes", "y", "1"), ("false", "f", "no", "n", "0")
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
    "overwrite": (False, "do finished work again"),
    "clean_dir": (True, "leave no priors or candidates file"),
}
NEED_REDROCK = ("archetypes", "zall", "chi2_scan")


def add_arguments(parser: common.Parser) -> None:
    add = parser.add_argument
    add("--infiles", nargs="+", type=_path, required=True, metavar="FILE", help="one to three arms")
    add("--outpath", type=_path, required=True, metavar="DIR")
    add("--headname", required=True, help="the product is HEADNAME_SQUEZE.fits")
    add("--model", type=_optional_path, help="ours or upstream's; None for the shipped one")
    add("--srvyconf", type=_optional_path, help="accepted, and not used")
    add("--prob_cut", type=common.number(float, 0, 1), default=0.0, help="(default: 0)")
    for name in ("aps_ids", "mask_aps_ids"):
        add(f"--{name}", type=_listed(int), default=[], metavar="N,N", help="fibres")
    for name in ("targsrvy", "targclass"):
        add(f"--{name}", type=_listed(str.upper), default=[], metavar="A,B")
    area = "RA,DEC,A,B,ANGLE"
    add("--area", type=_circle, default=[], metavar=area, help="keep this area; axes in arcseconds")
    add("--mask_areas", type=_circle, nargs="*", default=[], metavar=area)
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
    add(
        "-t", "--templates", type=_optional_path, help="redrock's; without them SQUEZE_Z is our own"
    )
    add("--archetypes", type=_optional_path, help="redrock's")
    add("--nminima", type=common.number(int, 1, 100), default=3, help="(default: 3)")
    add("--mp", type=common.number(int, 0, 4096), default=1, help="cores; 0 for all (default: 1)")
    add("--chi2_scan", type=_optional_path, metavar="FILE", help="a scan for redrock to read")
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


def run(arguments: Arguments) -> None:
    """Stand in for aps_squeze.py in WEAVE's APS pipeline."""
    from specfind.redrock.stage import RedrockConfig, RedrockStage
    from specfind.report.stage_views import views_of
    from specfind.report.summary import verdict
    from specfind.report.text import counted
    from specfind.squeze.stage import SquezeConfig, SquezeStage
    from specfind.surveys.weave.reader import Preparation, both_arms
    from specfind.surveys.weave.step import selection
    from specfind.surveys.weave.step.files import WeaveFiles
    from specfind.surveys.weave.step.product import find_quasars

    a = arguments
    if not a.templates and (option := next((it for it in NEED_REDROCK if getattr(a, it)), None)):
        raise ConfigError(f"--{option} needs redrock, and so --templates")
    if Path(a.headname).name != a.headname:
        raise ConfigError("--headname is part of a file's name; give the directory to --outpath")
    wanted = {"zbest": a.templates, "zspec": a.templates, "zall": a.zall, "figures": a.fig}
    wanted |= dict.fromkeys(("priors", "candidates"), not a.clean_dir)
    kinds = [kind for kind, is_wanted in wanted.items() if is_wanted]
    files = WeaveFiles.checked(a.outpath, a.headname, kinds, a.overwrite, a.infiles)
    product, show = files.outputs["product"].path, (lambda lines: None) if a.quiet else common.show
    if files.finished:
        show([f"Kept {product}, which an earlier run finished; --overwrite True makes it again"])
        return
    if a.chi2_scan and not a.chi2_scan.is_file():
        raise InputError(
            f"{a.chi2_scan}: no such file; --chi2_scan names a scan for redrock to read"
        )
    squeze = SquezeStage(SquezeConfig(model=a.model, threads=a.mp or None))
    refit = {name: getattr(a, name) for name in ("templates", "nminima", "archetypes")}
    redrock = a.templates and RedrockStage(RedrockConfig(**refit, processes=squeze.threads))
    areas = [[area for area in given if area] for given in ([a.area], a.mask_areas)]
    chosen = selection.Selection(a.aps_ids, a.mask_aps_ids, a.targsrvy, a.targclass, *areas)
    preparation = Preparation(a.sens_corr, a.mask_gaps, a.vacuum)
    ratios = a.arms_ratio * len(a.infiles) if len(a.arms_ratio) == 1 else a.arms_ratio
    ranges = a.wlranges if any(a.wlranges) else []
    masking = selection.Masking(ranges, ratios, a.safe_mask_gaps, a.tellurics)
    with ExitStack() as stack:
        arms = selection.prepared_arms(a.infiles, chosen, preparation, masking, stack, common.note)
        searched = selection.searched_spectra(arms, a.join_arms, a.fill_gap)
        joined = searched[0] if len(searched) == 1 else both_arms(arms)
        finds = find_quasars(searched, joined, squeze, a.prob_cut, redrock, a.chi2_scan)
        files.draw(finds, joined, squeze.model)
    files.write(finds, a.infiles, squeze.settings() | {"THRESH": a.prob_cut})
    (view,) = views_of({"SQUEZE": squeze.decision})
    for fibre, row in (
        zip(selection.aps_ids(finds.ids), finds.result, strict=True) if a.debug else ()
    ):
        common.note(f"fibre {fibre}: {verdict({view: row})}")
    if a.srvyconf and not a.quiet:
        common.note(f"--srvyconf {a.srvyconf} is not used")
    found = counted(int(finds.chosen.sum()), "row")
    show([f"Wrote {product}: {found} from {counted(len(joined), 'fibre')}"])


def _word(text: str) -> bool:
    if (word := text.strip().lower()) not in (*TRUE_WORDS, *FALSE_WORDS):
        raise argparse.ArgumentTypeError(f"must be True or False, not {text!r}")
    return word in TRUE_WORDS


def _is_none(text: str) -> bool:
    return text.strip().lower() in ("", "none")


def _path(text: str) -> Path:
    return Path(os.path.expandvars(text)).expanduser()


def _optional_path(text: str) -> Path | None:
    return None if _is_none(text) else _path(text)


def _listed(parse: Callable[[str], Any], *counts: int) -> Callable[[str], list[Any]]:
    def split(text: str) -> list[Any]:
        try:
            values = [] if _is_none(text) else [parse(it.strip()) for it in text.split(",")]
        except ValueError:
            raise argparse.ArgumentTypeError(f"cannot read {text!r}") from None
        if values and counts and len(values) not in counts:
            raise argparse.ArgumentTypeError(f"takes {counts[0]} numbers with commas, not {text!r}")
        return values

    return split


def _circle(text: str) -> list[float]:
    """RA, DEC and a radius. For fibres, APS turns an ellipse into a circle on its longer axis."""
    numbers = _listed(float, 5, 3)(text)
    return [*numbers[:2], max(numbers[2:4]) / 2] if len(numbers) == 5 else numbers
