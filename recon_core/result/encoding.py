"""Frozen values to JSON values and back, with amounts as exact decimal strings."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter

from recon_core.result.numbers import plain

T = TypeVar("T")


def encode(value: Any) -> Any:
    if is_dataclass(value):
        return {each.name: encode(getattr(value, each.name)) for each in fields(value) if each.compare}
    match value:
        case Enum():
            return value.value
        case Decimal():
            return plain(value)
        case date():
            return value.isoformat()
        case Mapping():
            return {str(name): encode(item) for name, item in value.items()}
        case list() | tuple():
            return [encode(item) for item in value]
    return value


def decode(kind: type[T], data: Any) -> T:
    return cast(T, _adapter(cast(Any, kind)).validate_python(data))


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
