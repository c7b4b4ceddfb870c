"""Reading CSV and TSV tables as spreadsheets and people save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from eegsight.errors import EEGSightError, listing

MAX_TABLE_BYTES = 256 << 20
MAX_ROWS_ABOVE_HEADER = 50
SEPARATORS = ("\t", ",", ";")
Row = dict[str, str]


def read_table(
    path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> list[Row]:
    """The rows of a UTF-8 table, each with one stripped cell per name in `columns`.

    Parameters
    ----------
    columns
        For each name, its other accepted headers, best first. Letter case, spaces and
        punctuation in a header do not matter. An absent column gives empty cells.
    required
        The names whose column must be there. Their cells may still be empty.
    """
    return list(read_rows_by_line(path, columns, required).values())


def read_rows_by_line(
    path: Path,
    columns: Mapping[str, Sequence[str]],
    required: Sequence[str],
    decimals: Sequence[str] = (),
) -> dict[int, Row]:
    """As `read_table`, under the number of each row's line in the file.

    In the columns named by `decimals`, decimal commas become points unless they are ambiguous.
    """
    text = _read_text(path)
    separator, header_line, header = _find_header(path, text, columns, required)
    places = _locate(header, columns)
    for name, place in places.items():
        if [_key(cell) for cell in header].count(_key(header[place])) > 1:
            raise EEGSightError(f"{path} has two columns named {name}. Keep one.")
    rows = {}
    try:
        for line, cells in _records(text, separator, strict=True):
            if line <= header_line or cells == header:  # Joined tables repeat their header.
                continue
            if len(cells) > len(header) and any(cells[len(header) :]):
                raise EEGSightError(
                    f"{path}, line {line}, has {len(cells)} cells under {len(header)} headers. "
                    f"Put quotes around cells that contain {separator!r}."
                )
            cells += [""] * (len(header) - len(cells))
            rows[line] = {name: cells[places[name]] if name in places else "" for name in columns}
    except csv.Error as error:
        raise EEGSightError(f"{path} is malformed ({error}). Check its quotes.") from None
    if not rows:
        raise EEGSightError(f"{path} has a header but no rows. Export it again.")
    for name in decimals:
        if _has_decimal_commas([row[name] for row in rows.values()], separator):
            for row in rows.values():
                row[name] = row[name].replace(",", ".")
    return rows


def _has_decimal_commas(cells: Sequence[str], separator: str) -> bool:
    """`1,500` could be thousands, except where spreadsheets' semicolons show the convention."""
    if any("." in cell or cell.count(",") > 1 for cell in cells):
        return False
    thousands = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
    return separator == ";" or any("," in cell and not thousands.fullmatch(cell) for cell in cells)


def _read_text(path: Path) -> str:
    if not path.is_file():
        raise EEGSightError(f"The table {path} is missing. Check the path.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise EEGSightError(f"{path} is over {MAX_TABLE_BYTES >> 20} MiB. Remove unused columns.")
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise EEGSightError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    if not text.strip():
        raise EEGSightError(f"{path} is empty. Export it again.")
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ").replace("\0", "")


def _records(text: str, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with the line on which it ends."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for record in reader:
        # An open quote swallows the rest of the file, down to its last line end.
        if strict and record and record[-1].endswith("\n") and text.endswith(record[-1]):
            raise csv.Error(f"a quote is never closed before {record[-1][:30]!r}")
        cells = [cell.strip() for cell in record]
        if any(cells) and not cells[0].startswith("```"):
            yield reader.line_num, cells


def _find_header(
    path: Path, text: str, columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> tuple[str, int, list[str]]:
    """The separator and the first row that name the most columns, the required ones above all."""
    candidates = [
        (separator, line, cells)
        for separator in SEPARATORS
        for line, cells in islice(
            _records(text[: csv.field_size_limit()], separator, strict=False),
            MAX_ROWS_ABOVE_HEADER + 1,
        )
    ]

    def merit(candidate: tuple[str, int, list[str]]) -> tuple[int, int, int, int]:
        _, line, cells = candidate
        found = _locate(cells, columns)
        return sum(name in found for name in required), len(found), -line, len(cells)

    separator, line, header = max(candidates, key=merit, default=(",", 0, []))
    found = _locate(header, columns)
    for name in [name for name in required if name not in found] or ([] if found else columns):
        raise EEGSightError(
            f"{path} has no column for the {name}. Expected one headed "
            f"{listing(dict.fromkeys((name, *columns[name])), 12)}; "
            f"found {listing((repr(cell[:40]) for cell in header), 12)}."
        )
    return separator, line, header


def _locate(header: list[str], columns: Mapping[str, Sequence[str]]) -> dict[str, int]:
    keys = [_key(cell) for cell in header]
    places = {}
    for name, spellings in columns.items():
        if found := [key for key in map(_key, (name, *spellings)) if key in keys]:
            places[name] = keys.index(found[0])
    return places


def _key(header: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", header).casefold())
