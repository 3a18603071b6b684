"""Parse a CellML file with libCellML, resolve its imports, and have it analysed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import libcellml

from venule import InputError
from venule_plugins.importers.formula import unsupported


def analyse(path: Path) -> tuple[Any, Any]:
    """The model with its imports put in, and libCellML's analysis of its equations."""
    model = _parse(path)
    if model.hasImports():
        importer = libcellml.Importer(False)  # it opens files only, never an address
        importer.resolveImports(model, f"{path.resolve().parent.as_posix()}/")
        _check(importer)
        for file in map(importer.key, range(importer.libraryCount())):
            try:
                _parse(Path(file))  # the importer passes on only some of its parser's issues
            except InputError as error:
                raise InputError(f"in {file}: {error}") from None
        model = importer.flattenModel(model)
        _check(importer)
    for component in components(model):
        if component.resetCount():
            raise unsupported(f'the reset in component "{component.name()}"')
    analyser = libcellml.Analyser()
    analyser.analyseModel(model)
    _check(analyser)
    return model, analyser.analyserModel()


def components(parent: Any) -> Iterator[Any]:
    """Every component, however deeply it is encapsulated."""
    for component in map(parent.component, range(parent.componentCount())):
        yield component
        yield from components(component)


def _parse(path: Path) -> Any:
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{error}; save the file as UTF-8") from None
    parser = libcellml.Parser(False)  # not strict, so as to read versions 1.0 and 1.1
    model = parser.parseModel(text)
    _check(parser)
    for message in map(parser.message, range(parser.messageCount())):
        # The parser drops this element as it drops metadata, and only its words say so.
        if "child element 'reaction'" in message.description():
            raise unsupported("the element <reaction>", "write its rates as equations")
    return model


def _check(logger: Any) -> None:
    if logger.errorCount():
        raise InputError(" ".join(logger.error(0).description().split()))
