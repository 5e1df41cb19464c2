"""A trained lens finder, and its file."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from specfind.core.errors import ModelError, first_line
from specfind.core.files import checksum
from specfind.gasnet.templates import Templates
from specfind.io.model_archive import SHIPPED, naming, packed, part_of, read_model_file, unpacked

STAGE = "gasnet"
SHIPPED_MODEL = SHIPPED / "gasnet.npz"
# Both architectures use our `galaxy` network to tell galaxies from the rest.
NETWORKS = {"compact": ("galaxy", "source"), "paper": ("galaxy", "l1", "l2", "l3")}


@dataclass(frozen=True)
class Network:
    onnx: np.ndarray  # the bytes of an ONNX file

    @cached_property
    def session(self) -> Any:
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

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        wanted = self.session.get_inputs()
        if [tuple(each.shape[1:]) for each in wanted] != [values.shape[1:] for values in inputs]:
            raise ModelError("a network of the lens model does not fit this release's inputs")
        if not len(inputs[0]):
            return np.empty((0, *self.session.get_outputs()[0].shape[1:]), np.float32)
        return self.session.run(None, {it.name: v for it, v in zip(wanted, inputs, strict=True)})[0]

    def __reduce__(self) -> tuple[type, tuple[np.ndarray]]:
        """A session cannot be sent to a worker, which makes its own."""
        return Network, (self.onnx,)


@dataclass(frozen=True)
class Model:
    architecture: str
    templates: Templates
    networks: dict[str, Network]
    bias: float = 0.0  # added to a source's log-odds, to set the rate of false finds
    card: dict[str, Any] = field(default_factory=dict)
    checksum: str = ""


def model_bytes(model: Model) -> bytes:
    settings = {"architecture": model.architecture, "bias": model.bias, "card": model.card}
    return packed(STAGE, settings, {"templates": model.templates, **model.networks})


def load_model(path: Path) -> Model:
    with naming(path):
        content = read_model_file(path)
        settings, arrays = unpacked(STAGE, content)
        architecture, templates = settings["architecture"], part_of(Templates, "templates", arrays)
        networks = {name: part_of(Network, name, arrays) for name in NETWORKS[architecture]}
        if not (
            templates
            and all(it and it.session for it in networks.values())
            and np.isfinite(settings["bias"])
        ):
            raise ModelError("damaged: a part is missing")
        return Model(
            architecture, templates, networks, settings["bias"], settings["card"], checksum(content)
        )
