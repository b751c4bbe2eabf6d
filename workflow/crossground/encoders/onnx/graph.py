"""Builds an ONNX graph in memory, and opens it in ONNX Runtime.

The `onnx` package takes as long to import as a whole search takes to answer. So the few messages
of onnx.proto that a graph needs are written here, by their field numbers.
"""

import os
import struct
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from crossground.runtime.devices import thread_count

IR_VERSION, OPERATOR_SETS = 10, {"": 21, "com.microsoft": 1}
TENSOR_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int64": 7}
FLOAT_ATTRIBUTE, INT_ATTRIBUTE = 1, 2


class Graph:
    """Collects inputs, constants and operations. Each method returns the name of its result."""

    def __init__(self) -> None:
        self._fields: list[bytes] = []
        self._names = (f"value{number}" for number in count())

    def input(self, name: str) -> str:
        """Declares a float32 input of any shape."""
        self._fields.append(_field(11, _float_value(name)))
        return name

    def constant(self, values: np.ndarray) -> str:
        name = next(self._names)
        shape = b"".join(_field(1, size) for size in values.shape)
        heading = shape + _field(2, TENSOR_TYPES[values.dtype.name]) + _field(8, name)
        self._fields.append(_field(5, heading + _field(9, values.tobytes())))
        return name

    def apply(self, operator: str, *inputs: str | np.ndarray, **attributes: float) -> str:
        """Adds an operation, such as `Add` or `com.microsoft.Gelu`. An array is a constant."""
        domain, _, kind = operator.rpartition(".")
        names = [given if isinstance(given, str) else self.constant(given) for given in inputs]
        output = next(self._names)
        node = [_field(1, name) for name in names]
        node += [_field(2, output), _field(4, kind), _field(7, domain)]
        node += [_field(5, _attribute(name, value)) for name, value in attributes.items()]
        self._fields.append(_field(1, b"".join(node)))
        return output

    def model(self, *outputs: str) -> bytes:
        """Returns the content of an ONNX file that computes the `outputs`."""
        graph = [*self._fields, _field(2, "graph")]
        graph += [_field(12, _float_value(output)) for output in outputs]
        sets = [_field(8, _field(1, name) + _field(2, n)) for name, n in OPERATOR_SETS.items()]
        heading = _varint(7 << 3 | 2) + _varint(sum(map(len, graph)))
        return b"".join([_field(1, IR_VERSION), *sets, heading, *graph])


def open_session(model: bytes | Path, prepacked: bool = True) -> Any:
    """Opens a graph on the processor.

    With `prepacked`, its weights are rearranged once, which repays itself only over many runs.
    """
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # its official builds report usage unless told not to
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "0" if prepacked else "1")
    options.add_session_config_entry("session.force_spinning_stop", "1")  # between runs
    options.intra_op_num_threads = thread_count()
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def _float_value(name: str) -> bytes:
    return _field(1, name) + _field(2, _field(1, _field(1, TENSOR_TYPES["float32"])))


def _attribute(name: str, value: float) -> bytes:
    if isinstance(value, float):
        return _field(1, name) + _field(2, value) + _field(20, FLOAT_ATTRIBUTE)
    return _field(1, name) + _field(3, value) + _field(20, INT_ATTRIBUTE)


def _field(number: int, value: float | str | bytes) -> bytes:
    """Returns one field in the wire format of Protocol Buffers."""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    if isinstance(value, float):
        return _varint(number << 3 | 5) + struct.pack("<f", value)
    content = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _varint(number: int) -> bytes:
    groups = [number >> shift & 127 for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([*(group | 128 for group in groups[:-1]), groups[-1]])
