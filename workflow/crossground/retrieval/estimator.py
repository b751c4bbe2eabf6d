"""scikit-learn's conventions for an estimator, without the second that it takes to import."""

import inspect
from typing import TYPE_CHECKING, Any, Self

from crossground.errors import InputError

if TYPE_CHECKING:
    from sklearn.utils import Tags


class Estimator:
    """Works with scikit-learn's `clone`, `check_is_fitted` and parameter searches.

    A subclass keeps each argument of its `__init__` in an attribute of the same name, and what it
    learns in attributes whose names end in an underscore.
    """

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings by name. `deep` has no effect, since no setting is an estimator."""
        names = sorted(
            name
            for name, parameter in inspect.signature(type(self)).parameters.items()
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        )
        return {name: getattr(self, name) for name in names}

    def set_params(self, **settings: Any) -> Self:
        """Changes some settings, which take effect at the next `fit`."""
        known = self.get_params()
        for name, value in settings.items():
            if name not in known:
                raise InputError(f"{type(self).__name__} has no setting '{name}': {list(known)}")
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({settings})"

    def __sklearn_is_fitted__(self) -> bool:
        return any(name.endswith("_") and not name.startswith("__") for name in vars(self))

    def __sklearn_tags__(self) -> "Tags":
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call `fit` first.")
