"""Types for the places where the config names a part. They ask the catalogue what is allowed."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import GenericAlias
from typing import Any

from pydantic import GetJsonSchemaHandler, TypeAdapter
from pydantic_core import CoreSchema, core_schema

from crossground.errors import InputError
from crossground.specs.catalogue import find_part, list_parts, naming_key, parse_settings
from crossground.specs.parts import Part
from crossground.specs.settings import unknown

AS_DICT = core_schema.plain_serializer_function_ser_schema(lambda settings: settings.as_dict())


@dataclass(frozen=True)
class NameIn:
    """The name of one of a group's parts."""

    group: str

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> CoreSchema:
        def checked(name: str) -> str:
            return find_part(self.group, name).name

        return core_schema.no_info_after_validator_function(checked, core_schema.str_schema())

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: Any) -> dict[str, Any]:
        return {"enum": list(list_parts(self.group))}


@dataclass(frozen=True)
class SettingsIn:
    """The settings of one of a group's parts, which they name."""

    group: str

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> CoreSchema:
        def parsed(given: Any) -> Any:
            if not isinstance(given, Mapping):
                raise InputError(f"expected a mapping with a {naming_key(self.group)}")
            return parse_settings(self.group, given)

        return core_schema.no_info_plain_validator_function(parsed, serialization=AS_DICT)

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: Any) -> dict[str, Any]:
        key = naming_key(self.group)
        return {
            "anyOf": [
                {
                    "properties": {key: {"enum": [name]}},
                    "allOf": [_schema_of(part, handler)],
                }
                for name, part in list_parts(self.group).items()
            ]
        }


class Grids:
    """The grids of matchers and re-rankers, by name."""

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(
            _parse_grids,
            serialization=core_schema.plain_serializer_function_ser_schema(
                lambda grids: {
                    name: grid.model_dump(mode="json", exclude_unset=True)
                    for name, grid in grids.items()
                }
            ),
        )

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: Any) -> dict[str, Any]:
        grids = {name: _schema_of(part, handler) for name, part in _tuned_parts().items()}
        return {"type": "object", "properties": grids, "additionalProperties": False}


def _tuned_parts() -> dict[str, Part]:
    return list_parts("rerankers") | list_parts("matchers")


def _parse_grids(given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise InputError("expected a mapping from names to grids")
    grids, parts = dict[str, Any](), _tuned_parts()
    for name, grid in given.items():
        if name not in parts:
            raise InputError(unknown("key", name, parts))
        # As an entry of a mapping, so that a fault's place has the name in it.
        entry: Any = GenericAlias(dict, (str, parts[name].settings))
        grids |= TypeAdapter(entry).validate_python({name: grid})
    return grids


def _schema_of(part: Part, handler: GetJsonSchemaHandler) -> dict[str, Any]:
    part.settings.model_rebuild()
    return handler(part.settings.__pydantic_core_schema__)
