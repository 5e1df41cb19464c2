"""Training a lens finder: examples, then networks, then the rate of false finds."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from specfind.core.constants import SDSS_STEP, Kind
from specfind.core.errors import InputError
from specfind.core.progress import Advance, unreported
from specfind.core.spectra import Spectra
from specfind.core.statistics import folds_of
from specfind.gasnet.galaxy_trials import GalaxySearch
from specfind.gasnet.model import NETWORKS, RECIPE, Model, Network
from specfind.gasnet.scoring import brief_scores
from specfind.gasnet.selection import THRESHOLD, LensFinder, could_be_lens
from specfind.gasnet.templates import Templates
from specfind.gasnet.training import examples, networks
from specfind.io.checkpoint import Checkpoint
from specfind.simulate.emitters import Stack
from specfind.simulate.lenses import LensBuilder
from specfind.simulate.library import Library, mock_library

SHARD, BUILT_AT_ONCE = 5000, 125  # spectra
BATCH, PAPER_BATCH = 256, 32
MOCKS, TEMPLATE_GALAXIES = 1000, 4000
MOCK_MIX = {Kind.GALAXY: 0.5, Kind.QUASAR: 0.3, Kind.STAR: 0.2}
HELD_OUT = 5  # one part in this many
FALSE_FINDS = 0.001  # of the galaxies without a source, at the threshold
FEWEST_GALAXIES = 20
# Each is moved and varied so much that more would add memory, and little else.
MOST_SPECTRA = {
    Kind.GALAXY: 3000,
    Kind.STAR: 1500,
    Kind.QUASAR: 600,
    Kind.SKY: 300,
    Kind.OTHER: 300,
}
COARSE_SHARE = 0.16  # of the batches, which are seen at a low resolution
SCOUTING = 5  # one shard in this many trains the scout, a first galaxy network


@dataclass(frozen=True)
class TrainingOptions:
    """What to train, and for how long."""

    architecture: str
    spectra: int  # how many to make
    epochs: int
    seed: int

    def shards_for(self, network: str) -> range:
        """The shards of examples that a network is trained on."""
        count = -(-self.spectra // SHARD)
        if self.architecture == "paper":
            return range(count)
        scouting = -(-count // SCOUTING)
        count = max(count, scouting + 1)
        return range(
            scouting if network == "source" else 0, scouting if network == "scout" else count
        )

    @property
    def networks(self) -> tuple[str, ...]:
        """Those to train, in order."""
        return ("scout",) * (self.architecture == "compact") + NETWORKS[self.architecture]

    @property
    def steps(self) -> int:
        """What `train` reports to its progress bar in all."""
        passes = self.epochs * sum(len(self.shards_for(it)) for it in self.networks)
        return passes + _MAKING_STEPS * len(self.shards_for("galaxy"))


_MAKING_STEPS = 20  # making a shard takes about as long as this many passes over it


class Trainer:
    """Trains a lens finder on labelled spectra; `labels` has their KIND, Z and GROUP.

    Each step draws from a seed of its own, so that a resumed run repeats an unbroken one.
    """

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
        if (galaxies := int((kinds == Kind.GALAXY).sum())) < FEWEST_GALAXIES:
            raise InputError(
                "training a lens finder needs galaxies with secure redshifts: "
                f"at least {FEWEST_GALAXIES}, but there are {galaxies}"
            )
        chosen = _at_most(MOST_SPECTRA, kinds, self._rng(7))
        own = np.split(chosen, np.cumsum([len(batch) for batch in batches[:-1]]))
        parts = [batch[rows] for batch, rows in zip(batches, own, strict=True) if rows.any()]
        labels, kinds = labels[chosen], kinds[chosen]
        real = Library.of(parts, kinds, labels["Z"], step=SDSS_STEP)
        del parts
        count = min(MOCKS, 100 + options.spectra // 20)
        mocks = mock_library(real.bins, count, options.seed, SDSS_STEP, MOCK_MIX)
        held = folds_of(labels, HELD_OUT, self._rng(0)) == 0
        trusted = examples.trusted_labels(
            real, LensBuilder(real, mocks, stacks, False), self._rng(6)
        )
        real, unseen = real[trusted & ~held], real[trusted & held]
        self._build = LensBuilder(real, mocks, stacks, paper=False)
        self._build_unseen = LensBuilder(unseen, mocks, stacks, paper=False)
        if options.architecture == "paper":
            self._build_paper = LensBuilder(real, mocks, stacks, paper=True)
        self._card = {
            "spectra": {
                Kind(kind).name.lower(): int((kinds == kind).sum()) for kind in np.unique(kinds)
            },
            "doubtful_galaxies": int((~trusted).sum()),
            "held_out": len(unseen.kind),
            "options": asdict(options),
        }
        self.keras_models: dict[str, Any] = {}

    def train(self, threads: int, progress: Advance = unreported) -> Model:
        """Make the examples on so many threads, fit the networks, and set the threshold."""
        options = self._options
        if not self._checkpoint.has("templates"):
            count = min(TEMPLATE_GALAXIES, 100 + options.spectra // 10)
            learned = examples.learn_templates(self._build, count, self._rng(1))
            self._checkpoint.save("templates", list(vars(learned).values()))
        model = Model(options.architecture, Templates(*self._checkpoint.load("templates")), {})
        if "scout" in options.networks:
            self._make_all(options.shards_for("scout"), model, threads, progress)
            scout = Network(networks.exported(self._fit("scout", progress)))
            model = replace(model, networks={"galaxy": scout})
        self._make_all(options.shards_for("source"), model, threads, progress)
        for name in NETWORKS[options.architecture]:
            self.keras_models[name] = self._fit(name, progress)
        trained = {name: Network(networks.exported(it)) for name, it in self.keras_models.items()}
        return self._calibrated(replace(model, networks=trained))

    def _rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self._options.seed, *purpose])

    def _make_all(self, shards: range, model: Model, threads: int, progress: Advance) -> None:
        pool = ThreadPoolExecutor(threads)
        try:
            for _ in pool.map(lambda shard: self._make(shard, model), shards):
                progress(_MAKING_STEPS)
        finally:
            pool.shutdown(cancel_futures=True)

    def _make(self, shard: int, model: Model) -> None:
        options = self._options
        names = [it for it in NETWORKS[model.architecture] if shard in options.shards_for(it)]
        if all(self._checkpoint.has(f"{name}-examples-{shard}") for name in names):
            return
        rng, shards = self._rng(2, shard), len(options.shards_for("galaxy"))
        size = len(range(shard, options.spectra, shards))
        parts = [
            self._examples(min(BUILT_AT_ONCE, size - done), model, rng)
            for done in range(0, size, BUILT_AT_ONCE)
        ]
        for name in names:
            arrays = zip(*(part[name] for part in parts), strict=True)
            self._checkpoint.save(f"{name}-examples-{shard}", list(map(np.concatenate, arrays)))

    def _examples(self, count: int, model: Model, rng: np.random.Generator) -> examples.Examples:
        spectra, labels = self._build(count, rng, coarse=rng.random() < COARSE_SHARE)
        if model.networks:
            made = examples.lens_examples(model, spectra, labels, rng)
        else:
            trials = GalaxySearch(model.templates, RECIPE, spectra.wave).find(spectra)
            made = examples.galaxy_examples(trials, labels, rng)
        if model.architecture == "paper":
            made |= examples.paper_examples(*self._build_paper(count, rng))
        return {
            name: [*(it.astype(np.float16) for it in inputs), target.astype(np.float32)]
            for name, (*inputs, target) in made.items()
        }

    def _fit(self, name: str, progress: Advance) -> Any:
        options, checkpoint = self._options, self._checkpoint
        networks.seed_everything(options.seed)
        kind = "galaxy" if name == "scout" else name
        shards = [f"{kind}-examples-{it}" for it in options.shards_for(name)]
        shapes = [values.shape[1:] for values in checkpoint.load(shards[0])[:-1]]
        is_ours = kind in NETWORKS["compact"]
        batch = BATCH if is_ours else PAPER_BATCH
        if is_ours:
            sizes = (len(checkpoint.load(it)[-1]) for it in shards)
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
        progress(done * len(shards))
        for epoch in range(done, options.epochs):
            rng = self._rng(3, epoch)
            for shard in rng.permutation(len(shards)):
                *inputs, target = checkpoint.load(shards[shard])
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
            probability = np.where(could_be_lens(result), result["P_LENS"], 0)
            cut = np.quantile(probability[empty], 1 - FALSE_FINDS)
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


def _at_most(limits: dict[Kind, int], kinds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Marks a random choice of the rows, with no more of each kind than its limit."""
    chosen = np.zeros(len(kinds), bool)
    for kind, limit in limits.items():
        chosen[rng.permutation(np.flatnonzero(kinds == kind))[:limit]] = True
    return chosen


def _log_odds(probability: float) -> float:
    return float(np.log(probability / (1 - probability)))
