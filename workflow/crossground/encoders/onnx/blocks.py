"""The transformer blocks that SigLIP, CLIP and OWL-ViT have in common, in both of their towers."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from crossground.encoders.checkpoint import ACTIVATIONS, Checkpoint
from crossground.encoders.middle import blocks_before_middle
from crossground.encoders.onnx.graph import Graph, open_session
from crossground.encoders.onnx.integers import channel_scales, integer_linears

TOKENS_A_RUN = 1024  # more would take memory, and save no time
STATES = "states"

# Adds the linear layers of these names, which read the same rows, after a norm if one is named.
AddLinears = Callable[[str, str | None, Sequence[str]], list[str]]


class Blocks:
    """Runs all blocks of one tower. Several threads may call it at once.

    In float32 the graph is that of one block, which is fed each block's weights in turn as they
    lie in the model's file. So it opens at once, and holds one block in memory. In int8 the graph
    has all blocks, whose weights are rounded as it is built.

    Args:
        tower: `vision` or `text`.
        precision: `float32` or `int8`.
        causal: Whether a token sees only those before it.
    """

    def __init__(
        self, checkpoint: Checkpoint, tower: str, precision: str, causal: bool = False
    ) -> None:
        self.checkpoint, self.settings, self.causal = checkpoint, checkpoint.tower(tower), causal
        blocks = [
            f"{checkpoint.prefix}{tower}_model.encoder.layers.{number}."
            for number in range(self.settings["num_hidden_layers"])
        ]
        self._middle = blocks_before_middle(len(blocks))
        self._fed = None if precision == "int8" else blocks
        graph = Graph()
        shape = graph.apply("Shape", graph.input(STATES))
        rows = [graph.apply("Flatten", STATES, axis=2)]
        if self._fed is None:
            for block in blocks:
                linears = partial(self._integers, graph, block)
                rows.append(self._block(graph, rows[-1], shape, linears))
            wanted = [rows[-1], rows[self._middle]]
        else:
            wanted = [self._block(graph, rows[0], shape, partial(self._floats, graph))]
        outputs = [graph.apply("Reshape", name, shape) for name in wanted]
        self._session: Any = open_session(graph.model(*outputs))
        self._weights = [given.name for given in self._session.get_inputs() if given.name != STATES]

    def __call__(self, states: np.ndarray) -> np.ndarray:
        """Takes and returns float32 states, of inputs x tokens x width."""
        return self.last_and_middle(states)[0]

    def last_and_middle(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the states after the last block, and after `blocks_before_middle`."""
        step = max(1, TOKENS_A_RUN // states.shape[1])
        parts = [states[start : start + step] for start in range(0, len(states), step)]
        if self._fed is None:
            outputs = [self._session.run(None, {STATES: part}) for part in parts]
            last, middle = map(np.concatenate, zip(*outputs, strict=True))
            return last, middle
        for number, block in enumerate(self._fed):
            if number == self._middle:
                middle = np.concatenate(parts)
            weights = {name: self.checkpoint[block + name] for name in self._weights}
            parts = [self._session.run(None, {STATES: part, **weights})[0] for part in parts]
        return np.concatenate(parts), middle

    def _block(self, graph: Graph, rows: str, shape: str, linears: AddLinears) -> str:
        projected = linears(rows, "layer_norm1", [f"self_attn.{role}_proj" for role in "qkv"])
        attended = graph.apply(
            "com.microsoft.MultiHeadAttention",
            *(graph.apply("Reshape", part, shape) for part in projected),
            num_heads=self.settings["num_attention_heads"],
            unidirectional=int(self.causal),
        )
        flat = graph.apply("Flatten", attended, axis=2)
        rows = graph.apply("Add", rows, *linears(flat, None, ["self_attn.out_proj"]))
        activation = f"com.microsoft.{ACTIVATIONS[self.settings['hidden_act']]}"
        hidden = graph.apply(activation, *linears(rows, "layer_norm2", ["mlp.fc1"]))
        return graph.apply("Add", rows, *linears(hidden, None, ["mlp.fc2"]))

    def _floats(self, graph: Graph, rows: str, norm: str | None, names: Sequence[str]) -> list[str]:
        def fed(name: str) -> list[str]:
            return [graph.input(f"{name}.weight"), graph.input(f"{name}.bias")]

        if norm:
            rows = self._normalised(graph, rows, *fed(norm))
        return [graph.apply("Gemm", rows, *fed(name), transB=1) for name in names]

    def _integers(
        self, graph: Graph, block: str, rows: str, norm: str | None, names: Sequence[str]
    ) -> list[str]:
        layers = [self.checkpoint.layer(block + name) for name in names]
        gain = np.ones(layers[0][0].shape[1], np.float32)
        if norm:  # its gain and its bias go into the layers, where they are not rounded
            gain, shift = self.checkpoint.layer(block + norm)
            layers = [(weight, bias + weight @ shift) for weight, bias in layers]
        scales = channel_scales([weight for weight, _ in layers], gain)
        rows = self._normalised(graph, rows, scales) if norm else graph.apply("Mul", rows, scales)
        return integer_linears(graph, rows, gain / scales, layers)

    def _normalised(self, graph: Graph, rows: str, *gain_and_bias: str | np.ndarray) -> str:
        epsilon = float(self.settings["layer_norm_eps"])
        return graph.apply("LayerNormalization", rows, *gain_and_bias, epsilon=epsilon)
