"""Checks JSON against the `TypedDict`s of a vendor's SDK.

pydantic would pass nearly anything here: it ignores unknown keys, and puts off checking the
`Iterable`s that these types are made of.
"""

import collections.abc
import types
from functools import cache
from typing import Any, Literal, NotRequired, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict


def faults(value, kind, path="body"):
    """Each way in which `value` is not of the type `kind`, with its place."""
    if hasattr(kind, "__value__"):  # a type alias, which may have parameters
        meaning = kind.__value__[get_args(kind)] if get_args(kind) else kind.__value__
        return faults(value, meaning, path)
    origin, arguments = get_origin(kind), get_args(kind)
    if kind in (Any, object):
        return []
    if origin in (Union, types.UnionType):
        return min((faults(value, one, path) for one in arguments), key=_distance)
    if origin is Literal:
        return [] if value in arguments else [f"{path} cannot be {value!r}"]
    if is_typeddict(kind) and isinstance(value, dict):
        return _faults_of_object(value, kind, path)
    if origin is dict and isinstance(value, dict):
        return [f for key in value for f in faults(value[key], arguments[1], f"{path}.{key}")]
    is_sequence = isinstance(origin, type) and issubclass(list, origin)
    if (is_sequence or origin is collections.abc.Iterable) and isinstance(value, list):
        return [
            f for at, one in enumerate(value) for f in faults(one, arguments[0], f"{path}.{at}")
        ]
    is_right = type(value) is kind or (kind is float and type(value) is int)
    return [] if is_right else [f"{path} cannot be {value!r:.40}"]


def _faults_of_object(value, kind, path):
    fields, required = _fields(kind)
    found = [f"{path}.{key} is unknown" for key in value if key not in fields]
    found += [f"{path}.{key} is missing" for key in required if key not in value]
    for key in value.keys() & fields.keys():
        found += faults(value[key], fields[key], f"{path}.{key}")
    return found


@cache
def _fields(kind):
    """`__required_keys__` alone is wrong where annotations are strings, as they are here."""
    required = []
    for key, hint in get_type_hints(kind, include_extras=True).items():
        mark = get_origin(hint)
        if mark is Required or (mark is not NotRequired and key in kind.__required_keys__):
            required.append(key)
    return get_type_hints(kind), required


def _distance(found):
    """Of a union's members, the one that was meant has the right tag, and fails deepest."""
    depths = [fault.partition(" ")[0].count(".") for fault in found]
    return bool(found), any(".type cannot" in f for f in found), -min(depths, default=0), len(found)
