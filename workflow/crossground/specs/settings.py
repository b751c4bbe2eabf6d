"""The base of all settings, and the kinds of value that they take."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails, InitErrorDetails, PydanticCustomError

from crossground.errors import Faults

T = TypeVar("T")
Checked = TypeVar("Checked", bound="Settings")


@dataclass(frozen=True)
class Needs:
    """Marks a setting that names a model or a file, which the part gets as a local path.

    A model folder keeps a copy, unless it is needed only for fitting.
    """

    what: Literal["model", "file"]
    only_to_fit: bool = False


class Settings(BaseModel):
    """Immutable values. A wrong key or value is refused with the nearest right one."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    @model_validator(mode="wrap")
    @classmethod
    def _explain(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        try:
            return validate(given)
        except ValidationError as error:
            details = [_in_plain_words(detail, cls.model_fields) for detail in error.errors()]
            raise ValidationError.from_exception_data(cls.__name__, details) from None

    def as_dict(self) -> dict[str, Any]:
        """Every value, defaults too, in a form that fits JSON."""
        return self.model_dump(mode="json")

    def needs(self) -> dict[str, Needs]:
        """The settings that name a model or a file, by key."""
        return {
            key: mark
            for key, field in type(self).model_fields.items()
            for mark in field.metadata
            if isinstance(mark, Needs) and getattr(self, key)
        }


def setting(description: str, default: Any = ..., **limits: Any) -> Any:
    """A field with its line of the configuration page. Without a default, it is required."""
    return Field(default, description=description, **limits)


def checked(model: type[Checked], given: Any, subject: object) -> Checked:
    """Settings that a caller gave, or an `InputError` that lists what is wrong with them."""
    faults = Faults(str(subject))
    try:
        return model.model_validate(given)
    except ValidationError as error:
        add_faults(error, faults)
    raise faults.error()


def add_faults(error: ValidationError, faults: Faults, *start: str) -> None:
    for detail in error.errors():
        place = ".".join(str(step) for step in (*start, *detail["loc"]) if step != "[key]")
        faults.add(place or "top level", detail["msg"])


def nearest(word: object, known: Iterable[object]) -> str:
    names = [str(name) for name in known]
    if near := difflib.get_close_matches(str(word), names, n=1):
        return f"did you mean '{near[0]}'?"
    return f"expected one of: {', '.join(names)}" if names else "it takes none"


def unknown(what: str, word: object, known: Iterable[object]) -> str:
    return f"unknown {what} '{word}'; {nearest(word, known)}"


def _in_plain_words(error: ErrorDetails, keys: Iterable[str]) -> InitErrorDetails:
    place, cause = error["loc"], error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        place, cause = place[:-1], unknown("key", place[-1], keys)
    elif error["type"] == "missing":
        place, cause = place[:-1], f"the key '{place[-1]}' is missing"
    elif error["type"] == "literal_error":
        choices = re.findall(r"\w+", error["ctx"]["expected"].replace(" or ", ", "))
        cause = unknown("value", error["input"], choices)
    elif error["type"] not in ("explained", "value_error"):
        cause = re.sub(r"\b(tuple|Tuple)\b", "list", cause.partition(" or instance of")[0])
        cause = f"{cause[0].lower()}{cause[1:]}; it is {error['input']!r}"
    explained = PydanticCustomError("explained", "{cause}", {"cause": cause})
    return {"type": explained, "loc": place, "input": error["input"]}


def _no_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


def _distinct(values: tuple[T, ...]) -> tuple[T, ...]:
    if repeated := [value for value in values if values.count(value) > 1]:
        raise ValueError(f"'{repeated[0]}' is listed twice")
    return values


def _not_empty(values: tuple[T, ...]) -> tuple[T, ...]:
    if not values:
        raise ValueError("the list is empty")
    return values


Whole = Annotated[int, Field(ge=0), BeforeValidator(_no_flag)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_no_flag)]
NotNegative = Annotated[float, Field(ge=0), BeforeValidator(_no_flag)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_no_flag)]
Text = Annotated[str, Field(min_length=1)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
Values = Annotated[tuple[T, ...], AfterValidator(_not_empty)]
Distinct = Annotated[tuple[T, ...], AfterValidator(_distinct)]
Choices = Annotated[Distinct[T], AfterValidator(_not_empty)]
Model = Annotated[Text, Needs("model")]
OptionalModel = Annotated[Text | None, Needs("model")]
File = Annotated[Text, Needs("file")]
OptionalFile = Annotated[Text | None, Needs("file")]
