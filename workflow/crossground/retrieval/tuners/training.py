"""Tunes the end of an image tower, so that each picture lies near the others of its class."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from crossground.data.pictures.images import load_image
from crossground.encoders.middle import blocks_before_middle
from crossground.encoders.recipe import Recipe
from crossground.encoders.stored import stored_middle_vectors, token_places
from crossground.encoders.towers import IMAGE_TOWER
from crossground.retrieval.classifiers.class_fitting import whitening_models
from crossground.retrieval.tuners.networks import Blocks, Head
from crossground.runtime.devices import choose_device
from crossground.runtime.progress import progress
from crossground.store.arrays import Arrays
from crossground.store.namespace import read_entries

EPOCHS, BATCH, WARM_UP_STEPS, KEPT_TOKENS = 6, 32, 4, 0.25
SCALE, RIDGE = 10.0, 2.0  # of the cosines with the classes' means, and of their whitening
TUNED_BLOCKS = 2


class Tuner:
    """Tunes a dual encoder with a `PoolingHead` on some of the pictures at `paths`.

    A subclass gives `tokens`, a T x d array for each picture, and the `network` that takes them.
    """

    tokens: Sequence[np.ndarray]

    def __init__(self, recipe: Recipe, paths: Sequence[str | Path], batch_size: int) -> None:
        assert recipe.pooling_head
        self.head, self.device = recipe.pooling_head, choose_device(recipe.device)
        self.middle = stored_middle_vectors(recipe, paths, batch_size)

    def network(self) -> Head | Blocks:
        """Returns a new one, with the pretrained weights."""
        raise NotImplementedError

    def tune(self, rows: np.ndarray, classes: np.ndarray, seed: int) -> tuple[Arrays, np.ndarray]:
        """Learns from the pictures `rows`, whose `classes` count from 0.

        Returns:
            The tuned weights, by their names in the tower; and all the pictures' rows, as a
            `TunedRecipe` gives them.
        """
        network = self.network().to(self.device)
        self._train(network, rows, classes, torch.Generator().manual_seed(seed))
        tuned = self._vectors(network, np.arange(len(self.tokens)))
        return network.weights(), np.hstack([tuned, self.middle])

    def _train(
        self, network: Head | Blocks, rows: np.ndarray, classes: np.ndarray, rng: torch.Generator
    ) -> None:
        """The loss is that of the served classifier: a softmax of the cosines with the classes'
        whitened means. A picture is left out of its class's mean, and most tokens are dropped."""
        start, count = self._vectors(network, rows), int(classes.max()) + 1
        (model,) = whitening_models(start, classes, [""] * count, [RIDGE])
        mean, axes, shrinkage, memory = (
            torch.tensor(values, dtype=torch.float32, device=self.device)
            for values in (model.mean, model.axes, model.shrinkage, model.whitened(start))
        )
        targets = torch.tensor(classes, device=self.device)
        usable = torch.tensor(np.flatnonzero(np.bincount(classes)[classes] > 1))
        steps = EPOCHS * -(-len(usable) // BATCH)
        if not steps:
            return
        optimizer = torch.optim.Adam(network.groups(), fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / WARM_UP_STEPS, 1) * (1 - step / steps)
        )
        for _ in range(EPOCHS):
            for batch in usable[torch.randperm(len(usable), generator=rng)].split(BATCH):
                centred = network(self._batch(rows[batch.numpy()], rng)) - mean
                whitened = functional.normalize(centred - (centred @ axes * shrinkage) @ axes.T)
                true = targets[batch]
                # A product with a mask, since index_add is not repeatable on a GPU.
                sums = functional.one_hot(targets, count).T.float() @ memory
                to_mates = (whitened * functional.normalize(sums[true] - memory[batch])).sum(dim=1)
                cosines = whitened @ functional.normalize(sums).T
                cosines = torch.where(
                    functional.one_hot(true, count) > 0, to_mates[:, None], cosines
                )
                optimizer.zero_grad()
                functional.cross_entropy(SCALE * cosines, true).backward()
                optimizer.step()
                schedule.step()
                memory[batch] = functional.normalize(memory[batch] + whitened.detach())

    def _batch(self, rows: np.ndarray, rng: torch.Generator | None = None) -> torch.Tensor:
        """The pictures' tokens; with `rng`, a random share of each one's."""
        tokens = torch.from_numpy(np.stack([self.tokens[row] for row in rows]))
        if rng:
            order = torch.rand(tokens.shape[:2], generator=rng).argsort(dim=1)
            kept = order[:, : max(1, int(KEPT_TOKENS * tokens.shape[1]))]
            tokens = tokens[torch.arange(len(rows))[:, None], kept]
        return tokens.to(self.device).float()

    @torch.no_grad()
    def _vectors(self, network: Head | Blocks, rows: np.ndarray) -> np.ndarray:
        batches = (rows[start : start + BATCH] for start in range(0, len(rows), BATCH))
        return torch.cat([network(self._batch(batch)) for batch in batches]).cpu().numpy()


class HeadTuner(Tuner):
    def __init__(self, recipe: Recipe, paths: Sequence[str | Path], batch_size: int) -> None:
        places = token_places(recipe, paths, batch_size)  # first, since its pass stores the rest
        super().__init__(recipe, paths, batch_size)
        self.tokens = [entry["tokens"] for entry in read_entries(places)]

    def network(self) -> Head:
        return Head(self.head)


class BlocksTuner(Tuner):
    """The earlier blocks run once, and their output stays in memory."""

    def __init__(self, recipe: Recipe, paths: Sequence[str | Path], batch_size: int) -> None:
        super().__init__(recipe, paths, batch_size)
        settings = recipe.settings.model_copy(update=recipe.files)
        encoder = recipe.record.load()(settings, recipe.device, "float32")
        self.tower = getattr(encoder.network, IMAGE_TOWER)
        blocks = len(self.tower.encoder.layers)
        self.first = max(blocks - TUNED_BLOCKS, blocks_before_middle(blocks))
        self.tokens = []
        for start in progress(range(0, len(paths), batch_size), "Reading pictures"):
            images = (
                load_image(path, least_side=encoder.least_side)
                for path in paths[start : start + batch_size]
            )
            pixels = torch.stack(list(map(encoder.prepare, images)))
            with torch.no_grad():
                tokens = self.tower.embeddings(pixels.to(self.device))
                for block in self.tower.encoder.layers[: self.first]:
                    tokens = block(tokens, None)
            self.tokens += list(tokens.cpu().numpy())

    def network(self) -> Blocks:
        return Blocks(self.tower, self.first, self.head)
