"""libSBML's syntax trees as formulas."""

import math
from collections.abc import Mapping
from typing import Any, final

import libsbml

from venule import InputError
from venule_plugins.importers.formula import TIME, Formula, apply, convert, substitute, unsupported

_CONSTANTS: Mapping[int, Formula] = {
    libsbml.AST_NAME_TIME: (TIME,),
    libsbml.AST_NAME_AVOGADRO: (6.02214179e23,),  # the value that level 3 prescribes
    libsbml.AST_CONSTANT_E: (math.e,),
    libsbml.AST_CONSTANT_PI: (math.pi,),
    libsbml.AST_CONSTANT_TRUE: (1.0,),
    libsbml.AST_CONSTANT_FALSE: (0.0,),
}
# The other operators go by MathML's names. A csymbol's name is whatever the author wrote.
_NAMES: Mapping[int, str] = {
    libsbml.AST_PLUS: "plus",
    libsbml.AST_MINUS: "minus",
    libsbml.AST_TIMES: "times",
    libsbml.AST_DIVIDE: "divide",
    libsbml.AST_POWER: "power",
    libsbml.AST_FUNCTION_DELAY: "delay",
    libsbml.AST_FUNCTION_RATE_OF: "rateOf",
}


@final
class Translator:
    """Translates a model's mathematics. ``symbols`` gives the variable that an id stands for."""

    def __init__(self, model: Any, symbols: Mapping[str, str]) -> None:
        self._model = model
        self._symbols: dict[str, Formula] = {key: (name,) for key, name in symbols.items()}

    def __call__(self, element: Any, local: Mapping[str, Formula] | None = None) -> Formula:
        """An element's formula, in which ``local`` ids hide the model's."""
        try:
            formula = convert(element.getMath(), _children, self._build)
        except InputError as error:
            raise InputError(f"line {element.getLine()}: {error}") from None
        return substitute(formula, {**self._symbols, **local} if local else self._symbols)

    def symbol(self, key: str) -> str:
        """The variable that an id stands for."""
        return str(self._symbols.get(key, (key,))[0])

    def _build(self, node: Any, operands: list[Formula]) -> Formula:
        kind = node.getType()
        if kind in _CONSTANTS:
            return _CONSTANTS[kind]
        if node.isNumber():
            return (_number(node),)
        if kind == libsbml.AST_NAME:
            return (node.getName(),)
        if kind == libsbml.AST_FUNCTION:
            return self._call(node.getName(), operands)
        return apply(_NAMES.get(kind) or node.getName(), *operands)

    def _call(self, name: str, operands: list[Formula]) -> Formula:
        """A function's body with its arguments put in. A valid file has no recursion."""
        function = self._model.getFunctionDefinition(name)
        if function is None or function.getBody() is None:
            raise unsupported(f'the function "{name}", which has no body,', "define it")
        arguments = [function.getArgument(i).getName() for i in range(function.getNumArguments())]
        if len(arguments) != len(operands):
            raise InputError(f'"{name}" takes {len(arguments)} arguments, not {len(operands)}')
        body = convert(function.getBody(), _children, self._build)
        return substitute(body, dict(zip(arguments, operands, strict=True)))


def _children(node: Any) -> list[Any]:
    return [node.getChild(i) for i in range(node.getNumChildren())]


def _number(node: Any) -> float:
    return float(node.getInteger() if node.isInteger() else node.getReal())
