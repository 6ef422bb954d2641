"""The dialects, loaded by the names that the `api` setting allows."""

from importlib import import_module
from typing import get_args

from reprise.actors.providers.dialects.base import Dialect
from reprise.actors.settings.schema import Api

DIALECTS: dict[Api, Dialect] = {
    api: import_module(f"{__package__}.{api}").DIALECT for api in get_args(Api)
}
