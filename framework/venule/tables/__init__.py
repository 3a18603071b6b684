"""Read the tables that people save, and take checked columns from them."""

from venule.tables.access import TableLike, as_table, find_column, is_file, numbers, unit_of
from venule.tables.options import TableFile
from venule.tables.origin import place
from venule.tables.reading import read_table

__all__ = [
    "TableFile",
    "TableLike",
    "as_table",
    "find_column",
    "is_file",
    "numbers",
    "place",
    "read_table",
    "unit_of",
]
