"""The networks, in Keras. Only training imports this."""

import io
import logging
import os
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from specfind.core.errors import SpecfindError

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # which would announce itself on every import
try:
    import keras
    import tensorflow
    import tf2onnx  # noqa: F401 - better missed now than after the training
except ImportError as error:
    raise SpecfindError(
        f"training gasnet needs {error.name}; install the `train` extra: pip install '.[train]'"
    ) from None

logging.getLogger("tensorflow").setLevel(logging.ERROR)  # it warns of retracing, once a network
layers, ops = keras.layers, keras.ops

LINE_WIDTHS = (96, 48, 24)
PAPER_FILTERS, PAPER_POOLS = (16, 32, 64, 128, 256, 512), (1, 2, 3, 3, 3, 3)
PAPER_RATE, PAPER_HUBER_DELTA = 1e-4, 1e-3


def seed_everything(seed: int) -> None:
    """Make the next network, and its training, the same in every run."""
    keras.utils.set_random_seed(seed)
    tensorflow.config.experimental.enable_op_determinism()


def chooser(shapes: list[tuple[int, ...]], steps: int) -> Any:
    """Gives each trial its log-odds against there being no right one.

    Its inputs are each trial's features and, perhaps, those of each of the trial's lines.
    """
    inputs = [keras.Input(shape) for shape in shapes]
    trials, hidden = shapes[0][0], inputs[0]
    if len(inputs) > 1:
        lines = inputs[1]
        for width in LINE_WIDTHS:  # these cost most of the time, so they get the cheaper activation
            lines = layers.Dense(width, "relu")(lines)
        hidden = layers.Concatenate()([hidden, layers.Reshape((trials, -1))(lines)])
    hidden = layers.Dense(64, "silu")(layers.Dense(128, "silu")(hidden))
    strongest = layers.RepeatVector(trials)(layers.GlobalMaxPooling1D()(hidden))
    hidden = layers.Dense(64, "silu")(layers.Concatenate()([hidden, strongest]))
    model = keras.Model(inputs, layers.Reshape((trials,))(layers.Dense(1)(hidden)))
    warmup = steps // 20
    rate = keras.optimizers.schedules.CosineDecay(
        1e-5, steps - warmup, 0.005, warmup_target=4e-3, warmup_steps=warmup
    )
    model.compile(keras.optimizers.AdamW(rate, weight_decay=0.05), _choice_loss)
    return model


def _choice_loss(right: Any, log_odds: Any) -> Any:
    """Minus the log of the probability given to the right trials, or to none if none is."""
    log_odds = ops.pad(log_odds, ((0, 0), (0, 1)))
    right = ops.concatenate([right, 1 - ops.max(right, axis=1, keepdims=True)], axis=1)
    return ops.logsumexp(log_odds, axis=1) - ops.logsumexp(log_odds - 1e4 * (1 - right), axis=1)


def paper_network(pixels: int, is_classifier: bool) -> Any:
    """The paper's GaSNet-L1, or else L2 or L3, for spectra of so many pixels."""
    flux = keras.Input((pixels,))
    hidden = layers.Reshape((pixels, 1))(flux)
    for filters, pool in zip(PAPER_FILTERS, PAPER_POOLS, strict=True):
        hidden = layers.Conv1D(filters, 3, padding="same", activation="relu")(hidden)
        hidden = layers.AveragePooling1D(pool, padding="same")(hidden) if pool > 1 else hidden
    hidden = layers.Dense(128, "relu")(layers.Dense(1024, "relu")(layers.Flatten()(hidden)))
    model = keras.Model([flux], layers.Dense(1, "sigmoid" if is_classifier else None)(hidden))
    loss = "binary_crossentropy" if is_classifier else keras.losses.Huber(PAPER_HUBER_DELTA)
    model.compile(keras.optimizers.Adam(PAPER_RATE), loss)
    return model


def exported(model: Any) -> np.ndarray:
    """A Keras model as the bytes of an ONNX file."""
    logging.getLogger("tf2onnx").setLevel(logging.ERROR)
    model([np.zeros((1, *each.shape[1:]), np.float32) for each in model.inputs])
    with (
        TemporaryDirectory() as directory,
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
    ):
        path = Path(directory) / "network.onnx"
        model.export(path, format="onnx", verbose=False)
        return np.frombuffer(path.read_bytes(), np.uint8)
