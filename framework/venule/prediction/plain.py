"""Read a skops archive that holds only plain data and trusted estimators, without skops.

Importing skops imports all of scikit-learn, which takes far longer than most predictions.
Anything that is not known here is left to skops, which also decides whether to refuse it.
"""

import functools
import json
import pkgutil
import zipfile
from collections.abc import Callable
from typing import Any

import numpy as np

from venule.prediction.trust import is_component

_PROTOCOL = 2  # of skops
_LOGISTIC = "sklearn.linear_model._logistic.LogisticRegression"  # skops trusts it too
_KEYS = {"builtins.str": str, "builtins.int": int, "builtins.float": float}


class NotPlain(Exception):
    """The archive holds something that only skops reads."""


def read_plain(archive: zipfile.ZipFile) -> Any:
    """The estimator, exactly as skops would load it."""
    schema = json.loads(archive.read("schema.json"))
    if schema["protocol"] != _PROTOCOL:
        raise NotPlain
    # An array that the schema names many times is read once.
    return _build(
        schema, functools.cache(lambda name: np.load(archive.open(name), allow_pickle=False))
    )


def _build(node: Any, array: Callable[[str], Any]) -> Any:
    build, content = functools.partial(_build, array=array), node.get("content")
    match node["__loader__"], _type_name(node):
        case "JsonNode", _:
            return json.loads(content)
        case "ListNode", "builtins.list":
            return list(map(build, content))
        case "TupleNode", "builtins.tuple":
            return tuple(map(build, content))
        case "DictNode", "builtins.dict":
            kinds = [_type_name(kind) for kind in node["key_types"]["content"]]
            if set(kinds) <= set(_KEYS):
                pairs = zip(kinds, content.items(), strict=True)
                return {_KEYS[kind](key): build(value) for kind, (key, value) in pairs}
        case "NdArrayNode", name if node["type"] == "numpy":
            values = array(node["file"])
            if name == "numpy.ndarray":
                return values
            if name == f"numpy.{values.dtype.type.__name__}":
                return values[()]
        case "NdArrayNode", "numpy.ndarray" if len(build(node["shape"])) == 1:
            return np.fromiter(map(build, content), object, len(content))
        case "ObjectNode", name if content and (name == _LOGISTIC or is_component(name)):
            kind = pkgutil.resolve_name(name)
            instance, state = kind.__new__(kind), build(content)
            if state is not None and hasattr(instance, "__setstate__"):
                instance.__setstate__(state)
            elif state is not None:
                vars(instance).update(state)
            return instance
    raise NotPlain


def _type_name(node: Any) -> str:
    return f"{node['__module__']}.{node['__class__']}"
