"""A trained lens finder, and its file."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from specfind.core.errors import ModelError, first_line
from specfind.core.files import checksum
from specfind.gasnet import format_1
from specfind.gasnet.galaxy_features import GALAXY_FEATURES
from specfind.gasnet.galaxy_scans import SCANS
from specfind.gasnet.recipe import Recipe
from specfind.gasnet.source_trials import ALL_LINE_FEATURES, LINE_WAVES, TRIAL_FEATURES
from specfind.gasnet.templates import MAX_REDSHIFT, Templates
from specfind.gasnet.two_objects import TWO_OBJECT_FEATURES
from specfind.io.model_archive import SHIPPED, naming, packed, part_of, read_model_file, unpacked

STAGE = "gasnet"
SHIPPED_MODEL = SHIPPED / "gasnet.npz"
# Both architectures use our `galaxy` network to tell galaxies from the rest.
NETWORKS = {"compact": ("galaxy", "source"), "paper": ("galaxy", "l1", "l2", "l3")}
# What new models are trained on: every feature that this release can measure.
RECIPE = Recipe(
    max_galaxy_redshift=MAX_REDSHIFT,
    max_source_redshift=MAX_REDSHIFT,
    galaxy_trials={"OLD": 3, "YOUNG": 1, "SHARP": 2, "EMISSION": 2, "EMITTER": 4},
    source_trials=6,
    front_trials=2,
    galaxy_features=GALAXY_FEATURES,
    source_features=TRIAL_FEATURES + TWO_OBJECT_FEATURES,
    line_features=ALL_LINE_FEATURES,
)
MOST_TRIALS = 50
LOWEST_RANGE = 0.1  # in redshift; a scan needs a few steps


@dataclass(frozen=True)
class Network:
    """A network that ONNX Runtime runs; call it with a float32 array for each of its inputs."""

    onnx: np.ndarray  # the bytes of an ONNX file

    @cached_property
    def session(self) -> Any:
        """The ONNX Runtime session, made on first use."""
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # the stage has the threads
        options.log_severity_level = 4
        try:
            return onnxruntime.InferenceSession(
                self.onnx.tobytes(), options, ["CPUExecutionProvider"]
            )
        except Exception as error:  # its exceptions share no other base
            raise ModelError(f"a network is damaged ({first_line(error)})") from None

    def check(self, *shapes: tuple[int, ...]) -> None:
        """Raise a ModelError unless its inputs have these shapes for each spectrum."""
        if tuple(tuple(each.shape[1:]) for each in self.session.get_inputs()) != shapes:
            raise ModelError("damaged: a network of the lens model does not fit its inputs")

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        self.check(*(values.shape[1:] for values in inputs))
        wanted = self.session.get_inputs()
        if not len(inputs[0]):
            return np.empty((0, *self.session.get_outputs()[0].shape[1:]), np.float32)
        return self.session.run(None, {it.name: v for it, v in zip(wanted, inputs, strict=True)})[0]

    def __reduce__(self) -> tuple[type, tuple[np.ndarray]]:
        """A session cannot be sent to a worker, which makes its own."""
        return Network, (self.onnx,)


@dataclass(frozen=True)
class Model:
    """A lens finder: its templates, its networks by name, and the search that feeds them."""

    architecture: str
    templates: Templates
    networks: dict[str, Network]
    recipe: Recipe = RECIPE
    bias: float = 0.0  # added to a source's log-odds, to set the rate of false finds
    card: dict[str, Any] = field(default_factory=dict)
    checksum: str = ""


def model_bytes(model: Model) -> bytes:
    """The content of the model's file."""
    settings = {"architecture": model.architecture, "bias": model.bias, "card": model.card}
    settings["recipe"] = asdict(model.recipe)
    return packed(STAGE, settings, {"templates": model.templates, **model.networks})


def load_model(path: Path) -> Model:
    """Read and check a model file of any format so far; a ModelError names what is wrong."""
    with naming(path):
        content = read_model_file(path)
        settings, arrays = unpacked(STAGE, content)
        old, architecture = settings["version"] == 1, settings["architecture"]
        recipe = format_1.RECIPE if old else _checked_recipe(Recipe(**settings["recipe"]))
        templates = part_of(format_1.widened if old else Templates, "templates", arrays)
        networks = {name: part_of(Network, name, arrays) for name in NETWORKS[architecture]}
        if not (
            templates
            and all(it and it.session for it in networks.values())
            and np.isfinite(settings["bias"])
        ):
            raise ModelError("damaged: a part is missing")
        networks["galaxy"].check((sum(recipe.galaxy_trials.values()), len(recipe.galaxy_features)))
        if "source" in networks:
            trials = recipe.source_trials + recipe.front_trials
            networks["source"].check(
                (trials, len(recipe.source_features)),
                (trials, len(LINE_WAVES), len(recipe.line_features)),
            )
        bias, card = settings["bias"], settings["card"]
        return Model(architecture, templates, networks, recipe, bias, card, checksum(content))


def _checked_recipe(recipe: Recipe) -> Recipe:
    for wanted, known in (
        (recipe.galaxy_trials, SCANS),
        (recipe.galaxy_features, RECIPE.galaxy_features),
        (recipe.source_features, RECIPE.source_features),
        (recipe.line_features, RECIPE.line_features),
    ):
        if unknown := sorted(set(wanted) - set(known)):
            raise ModelError(f"it needs {unknown[0]!r}, which this release does not measure")
    ranges = recipe.max_galaxy_redshift, recipe.max_source_redshift
    counts = *recipe.galaxy_trials.values(), recipe.source_trials, recipe.front_trials
    if not (
        all(isinstance(it, int) and 0 <= it <= MOST_TRIALS for it in counts)
        and all(LOWEST_RANGE <= it <= MAX_REDSHIFT for it in ranges)
        and recipe.source_trials >= 2
    ):
        raise ModelError("damaged: its trials or its range of redshifts cannot be searched")
    return recipe
