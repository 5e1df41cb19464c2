"""Training a lens finder: examples, then networks, then the rate of false finds."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from specfind.core.constants import LENS_GAP, SDSS_STEP, Kind
from specfind.core.progress import Advance, unreported
from specfind.core.spectra import Spectra
from specfind.core.statistics import folds_of
from specfind.gasnet.model import NETWORKS, Model, Network
from specfind.gasnet.scoring import brief_scores
from specfind.gasnet.selection import THRESHOLD, LensFinder
from specfind.gasnet.templates import Templates
from specfind.gasnet.training import examples, networks
from specfind.io.checkpoint import Checkpoint
from specfind.simulate.lenses import LensBuilder, Stack
from specfind.simulate.library import Library, mock_library

SHARD, BUILT_AT_ONCE = 5000, 250  # spectra
BATCH, PAPER_BATCH = 256, 32
MOCKS, TEMPLATE_GALAXIES = 1000, 5000
MOCK_MIX = {Kind.GALAXY: 0.5, Kind.QUASAR: 0.3, Kind.STAR: 0.2}
HELD_OUT = 5  # one part in this many
FALSE_FINDS = 0.0015  # of the galaxies without a source, at the threshold


@dataclass(frozen=True)
class TrainingOptions:
    architecture: str
    spectra: int  # how many to make
    epochs: int
    seed: int

    @property
    def shards(self) -> int:
        return -(-self.spectra // SHARD)

    @property
    def steps(self) -> int:
        """What `train` reports to its progress bar in all."""
        return self.shards * (_MAKING_STEPS + self.epochs * len(NETWORKS[self.architecture]))


_MAKING_STEPS = 20  # making a shard takes about as long as this many passes over it


class Trainer:
    """Each step draws from a seed of its own, so that a resumed run repeats an unbroken one."""

    def __init__(
        self,
        batches: Sequence[Spectra],
        labels: np.ndarray,
        stacks: Sequence[Stack],
        options: TrainingOptions,
        checkpoint: Checkpoint,
    ) -> None:
        self._options, self._checkpoint = options, checkpoint
        kinds = np.where(labels["KIND"] == Kind.BAL_QUASAR, Kind.QUASAR, labels["KIND"])
        real = Library.of(batches, kinds, labels["Z"], step=SDSS_STEP)
        count = min(MOCKS, 100 + options.spectra // 20)
        mocks = mock_library(real.bins, count, options.seed, SDSS_STEP, MOCK_MIX)
        held = folds_of(labels, HELD_OUT, self._rng(0)) == 0
        trusted = examples.trusted_labels(
            real, LensBuilder(real, mocks, stacks, False), self._rng(6)
        )
        real, held = real[trusted], held[trusted]
        self._build = LensBuilder(real[~held], mocks, stacks, paper=False)
        self._build_paper = LensBuilder(real[~held], mocks, stacks, paper=True)
        self._build_unseen = LensBuilder(real[held], mocks, stacks, paper=False)
        self._card = {
            "spectra": {
                Kind(kind).name.lower(): int((kinds == kind).sum()) for kind in np.unique(kinds)
            },
            "doubtful_galaxies": int((~trusted).sum()),
            "held_out": int(held.sum()),
            "options": asdict(options),
        }
        self.keras_models: dict[str, Any] = {}

    def train(self, threads: int, progress: Advance = unreported) -> Model:
        options = self._options
        if not self._checkpoint.has("templates"):
            count = min(TEMPLATE_GALAXIES, 100 + options.spectra // 10)
            learned = examples.learn_templates(self._build, count, self._rng(1))
            self._checkpoint.save("templates", list(vars(learned).values()))
        templates = Templates(*self._checkpoint.load("templates"))
        pool = ThreadPoolExecutor(threads)
        try:
            for _ in pool.map(lambda shard: self._make(shard, templates), range(options.shards)):
                progress(_MAKING_STEPS)
        finally:
            pool.shutdown(cancel_futures=True)
        for name in NETWORKS[options.architecture]:
            self.keras_models[name] = self._fit(name, progress)
        trained = {name: Network(networks.exported(it)) for name, it in self.keras_models.items()}
        return self._calibrated(Model(options.architecture, templates, trained))

    def _rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self._options.seed, *purpose])

    def _make(self, shard: int, templates: Templates) -> None:
        names = NETWORKS[self._options.architecture]
        if all(self._checkpoint.has(f"{name}-examples-{shard}") for name in names):
            return
        rng, parts = self._rng(2, shard), []
        size = min(SHARD, self._options.spectra - shard * SHARD)
        for done in range(0, size, BUILT_AT_ONCE):
            count = min(BUILT_AT_ONCE, size - done)
            made = self._build(count, rng)
            part = examples.galaxy_examples(templates, *made)
            if self._options.architecture == "paper":
                parts.append(part | examples.paper_examples(*self._build_paper(count, rng)))
            else:
                parts.append(part | examples.source_examples(templates, *made, rng))
        for name in names:
            *inputs, target = map(np.concatenate, zip(*(part[name] for part in parts), strict=True))
            halved = [values.astype(np.float16) for values in inputs]
            self._checkpoint.save(f"{name}-examples-{shard}", [*halved, target.astype(np.float32)])

    def _fit(self, name: str, progress: Advance) -> Any:
        options, checkpoint = self._options, self._checkpoint
        networks.seed_everything(options.seed)
        shapes = [values.shape[1:] for values in checkpoint.load(f"{name}-examples-0")[:-1]]
        is_ours = name in NETWORKS["compact"]
        batch = BATCH if is_ours else PAPER_BATCH
        if is_ours:
            sizes = (
                len(checkpoint.load(f"{name}-examples-{it}")[-1]) for it in range(options.shards)
            )
            model = networks.chooser(
                shapes, options.epochs * sum(-(-size // batch) for size in sizes)
            )
        else:
            model = networks.paper_network(shapes[0][0], is_classifier=name == "l1")
        model.optimizer.build(model.trainable_variables)
        state, done = [*model.weights, *model.optimizer.variables], 0
        if checkpoint.has(name):
            epochs, *saved = checkpoint.load(name)
            done = int(epochs)
            for variable, value in zip(state, saved, strict=True):
                variable.assign(value)
        progress(done * options.shards)
        for epoch in range(done, options.epochs):
            rng = self._rng(3, epoch)
            for shard in rng.permutation(options.shards):
                *inputs, target = checkpoint.load(f"{name}-examples-{shard}")
                order = rng.permutation(len(target))
                for rows in np.array_split(order, -(-len(order) // batch)) if len(order) else ():
                    model.train_on_batch(
                        [it[rows].astype(np.float32) for it in inputs], target[rows]
                    )
                progress(1)
            checkpoint.save(name, [epoch + 1, *(variable.numpy() for variable in state)])
        return model

    def _calibrated(self, model: Model) -> Model:
        """With the bias that lets FALSE_FINDS through, and its scores on held-out galaxies."""
        result, labels = self._unseen(model, 4)
        if model.architecture == "compact":
            empty = (labels["KIND"] == Kind.GALAXY) & np.isnan(labels["Z_SOURCE"])
            behind = result["Z_SOURCE"] > result["Z_LENS"] + LENS_GAP
            cut = np.quantile(np.where(behind, result["P_LENS"], 0)[empty], 1 - FALSE_FINDS)
            model = replace(model, bias=_log_odds(THRESHOLD) - _log_odds(np.clip(cut, 0.5, 0.9999)))
            result, labels = self._unseen(model, 5)
        galaxy = labels["KIND"] == Kind.GALAXY
        scores = brief_scores(result[galaxy], labels["Z"][galaxy], labels["Z_SOURCE"][galaxy])
        return replace(model, card={**self._card, "held_out_scores": scores})

    def _unseen(self, model: Model, purpose: int) -> tuple[np.ndarray, np.ndarray]:
        rng, find = self._rng(purpose), LensFinder(model, self._build_unseen.wave)
        count, results, labels = max(self._options.spectra // 20, 60), [], []
        for done in range(0, count, BUILT_AT_ONCE):
            spectra, truth = self._build_unseen(min(BUILT_AT_ONCE, count - done), rng, spoiled=0)
            results.append(find(spectra))
            labels.append(truth)
        return np.concatenate(results), np.concatenate(labels)


def _log_odds(probability: float) -> float:
    return float(np.log(probability / (1 - probability)))
