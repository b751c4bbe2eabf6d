"""Turns a part's learned objects into arrays and JSON, and back, without pickle.

A torch module is stored as the name of its class and its attributes, and a scikit-learn estimator
in the format of skops. Reading them makes only such objects, and calls nothing that the file names.
"""

import sys
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import numpy as np

from crossground.errors import InputError
from crossground.store.arrays import Arrays

COLLECTIONS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set}
TRUSTED_PACKAGES = ("torch", "sklearn")  # a stored class may make us import their modules


class NotStorableError(Exception):
    """Its message says what the value is, as in "a module whose class is ..."."""


def torch_modules(value: Any) -> Iterator[Any]:
    """The value if it is a torch module, or those that it holds if it is a list or a dict."""
    if _is_a(value, "torch.nn", "Module"):
        yield value
    elif isinstance(value, list | tuple | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from torch_modules(inner)


def encoded(value: Any, arrays: Arrays) -> Any:
    """Describes a value in JSON, and adds to `arrays` those that the description names."""

    def kept(array: np.ndarray) -> str:
        arrays[name := f"objects.{len(arrays)}"] = array
        return name

    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind in "biuf":
            return {"array": kept(np.asarray(value))}
        return {"labels": encoded(value.tolist(), arrays)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if type(value) in COLLECTIONS.values():
        return {type(value).__name__: [encoded(inner, arrays) for inner in value]}
    if isinstance(value, dict):
        return {"dict": [encoded(pair, arrays) for pair in value.items()]}
    if _is_a(value, "sklearn.base", "BaseEstimator"):
        import skops.io

        return {"estimator": kept(np.frombuffer(skops.io.dumps(value), np.uint8))}
    if _is_a(value, "torch", "Tensor"):
        dtype, tensor = str(value.dtype).removeprefix("torch."), value.detach().cpu()
        array = (tensor.float() if dtype == "bfloat16" else tensor).numpy()  # NumPy lacks that
        kind = "parameter" if _is_a(value, "torch.nn", "Parameter") else "tensor"
        return {kind: [kept(array), dtype]}
    if _is_a(value, "torch", "Size"):
        return encoded(tuple(value), arrays)
    if _is_a(value, "torch", "device"):
        return "cpu"  # where it is loaded
    if _is_a(value, "torch.nn", "Module"):
        if "<locals>" in (name := f"{type(value).__module__}:{type(value).__qualname__}"):
            raise NotStorableError("a module whose class is defined inside a function")
        return {"module": [name, encoded(value.__getstate__(), arrays)]}
    name = getattr(value, "__name__", "")
    if value is getattr(sys.modules.get("torch.nn.functional"), name, None):
        return {"activation": name}
    raise NotStorableError(f"an object of the type {type(value).__name__}")


def decoded(stored: Any, arrays: Arrays) -> Any:
    """Undoes `encoded`. Tensors come back on the processor."""
    if not isinstance(stored, dict):
        return stored
    ((kind, content),) = stored.items()
    if kind in COLLECTIONS:
        return COLLECTIONS[kind](decoded(inner, arrays) for inner in content)
    if kind == "dict":
        return dict(decoded(pair, arrays) for pair in content)
    if kind == "array":
        return arrays[content][()]
    if kind == "labels":
        return np.array(decoded(content, arrays))[()]
    if kind == "estimator":
        return _estimator(arrays[content].tobytes())
    import torch

    if kind == "activation":
        return _activation(content)
    if kind == "module":
        place, _, name = content[0].partition(":")
        module = object.__new__(_class_named(place, name, torch.nn.Module))
        module.__setstate__(decoded(content[1], arrays))
        return module
    tensor = torch.tensor(arrays[content[0]], dtype=getattr(torch, content[1]))
    return torch.nn.Parameter(tensor, requires_grad=False) if kind == "parameter" else tensor


def _is_a(value: Any, module: str, name: str) -> bool:
    """It imports nothing: if the library is not loaded, no value is one of its objects."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _activation(name: str) -> Any:
    function = getattr(import_module("torch.nn.functional"), name, None)
    if not callable(function) or name.startswith("_"):
        raise InputError(f"{name} is not a function of torch.nn.functional")
    return function


def _class_named(module: str, name: str, base: type) -> Any:
    is_trusted = module.partition(".")[0] in TRUSTED_PACKAGES and "__main__" not in module
    found: Any = import_module(module) if is_trusted else sys.modules.get(module)
    if found is None:
        raise InputError(f"{module} holds its {name}; import that at the top of the part's file")
    for step in name.split("."):
        found = getattr(found, step, None)
    if not (isinstance(found, type) and issubclass(found, base) and found.__module__ == module):
        raise InputError(f"{module}.{name} is not a class that a stored model may name")
    return found


def _estimator(content: bytes) -> Any:
    """Beyond what skops trusts, it may hold scikit-learn's other classes, and any estimator."""
    import skops.io
    from sklearn.base import BaseEstimator

    others = skops.io.get_untrusted_types(data=content)
    for module, _, name in (full_name.rpartition(".") for full_name in others):
        _class_named(module, name, object if module.startswith("sklearn.") else BaseEstimator)
    return skops.io.loads(content, trusted=others)
