"""Rows of numbers as programs, spreadsheets and people write them: any separator, with comments and a title."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...errors import MAX_FRAMES
from .reading import lines_of
from .record import Unreadable

_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
# What a spreadsheet leaves in a cell, in any language: #VALUE!, #N/A, or #### in a narrow column.
_CELL_ERROR = re.compile(r"#[^\s,;a-z#]+[!?]|#N/?[A-Z]\b|#{3,}(?=[,;\t])|(?<=[,;\t])#{3,}$")
_DECIMAL_COMMA = re.compile(r"[ \t]-?\d+,\d+[ \t]|\"-?\d+,\d")
_MOST_TITLE_LINES = 1000
_FEWEST_VALUES = 7  # of a camera on one line


class Row(NamedTuple):
    number: int  # of its line
    text: str


def cells_of(text: str) -> list[str]:
    """A line's cells, less any empty ones at its end."""
    separator = next((each for each in ";," if each in text), None)
    if separator is None:
        return text.replace('"', " ").split()
    text = text.replace(",", ".") if separator == ";" else text  # semicolons leave the comma to the decimals
    cells = next(csv.reader([text.rstrip(f"{separator} \t\n")], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def read_rows(file: Path, most: int) -> tuple[list[str], list[Row]]:
    """The lines above the first row of numbers, and up to `most` rows from there on."""
    above, rows = list[str](), list[Row]()
    for number, line in lines_of(file):
        text = _without_comment(line.strip()).replace("\N{MINUS SIGN}", "-")
        if text.strip(',;" \t') and (rows or _is_row(text)):
            rows.append(Row(number, text))
        elif not rows:
            above.append(line.strip())
        if len(rows) > most:
            raise Unreadable(f"it has over {MAX_FRAMES:,} cameras, which is the limit; export fewer frames")
        if len(above) > _MOST_TITLE_LINES:
            break
    if not rows:
        raise Unreadable("it holds no camera in a known format; export the camera as glTF")
    return above, rows


def numbers_of(rows: Sequence[Row], width: int, columns: Sequence[int] | None = None) -> np.ndarray:  # (rows, columns)
    """The numbers in `columns`, or in all, of rows that have `width` cells."""
    columns = range(width) if columns is None else columns
    table, least = np.empty((len(rows), len(columns))), max(columns) + 1
    for index, row in enumerate(rows):
        cells = cells_of(row.text)
        # Only separators show which cell is missing, so only with them may a row's unused end be empty.
        if len(cells) != width and not (least <= len(cells) < width and re.search("[,;]", row.text)):
            raise Unreadable(f"line {row.number} does not have the {width} values of the others; {remedy(row)}")
        try:
            table[index] = [float(cells[column]) for column in columns]
        except ValueError:
            cell = next(cells[column] for column in columns if not _NUMBER.fullmatch(cells[column]))
            fault = f"holds something that is not a number, {cell[:40]!r}"
            raise Unreadable(f"line {row.number} {fault}; {remedy(row)}") from None
    return table


def remedy(row: Row) -> str:
    return "write decimals with a point" if _DECIMAL_COMMA.search(row.text) else "correct it or export the file again"


def _without_comment(line: str) -> str:
    start = line.find("#")
    return line if start < 0 or _CELL_ERROR.match(line, start) else line[:start]


def _is_row(text: str) -> bool:
    """Whether a line is meant as numbers, however damaged, and not as a title, a URL or the columns' names."""
    words = re.findall(r'[^\s,;"]+', text)
    starts_as_row = _count_numbers(words[:1]) and len(re.split("[,;\t]", text)) >= _FEWEST_VALUES
    return bool(starts_as_row) or 2 * _count_numbers(words) > len(words) > 1 or _count_numbers(words) >= _FEWEST_VALUES


def _count_numbers(words: Iterable[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(word) or _CELL_ERROR.fullmatch(word) or set(word) == {"#"}) for word in words)
