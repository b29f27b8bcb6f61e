"""The cells of a workbook's sheets, as the text that a CSV file would hold."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import python_calamine as calamine

from active_env import checks

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# A cell takes about this many times as many bytes in a workbook's XML as in a CSV file.
_XML_FACTOR = 5
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_UNSAVED = re.compile(
    rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>|</c>)'
    rb'|<table:table-cell (?![^<>]*value-type)[^<>]*table:formula="([^"]*)"[^<>]*/>'
)


def read_sheets(path: Path, only: str, max_bytes: int) -> dict[str, list[list[str]]]:
    """Each visible sheet's rows from A1 on, by name; or those of the sheet `only`."""
    try:
        if zipfile.is_zipfile(path):
            _check_archive(path, _XML_FACTOR * max_bytes)
        with calamine.load_workbook(path) as book:
            visible = calamine.SheetVisibleEnum.Visible
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
            if only and only not in book.sheet_names:
                raise ValueError(f"{path} has an {checks.unknown('sheet', only, names)}")
            return {name: _rows(book, name, max_bytes // 2) for name in ([only] if only else names)}
    except (calamine.CalamineError, zipfile.BadZipFile, ElementTree.ParseError) as error:
        raise ValueError(f"{path} cannot be read as a workbook ({error}): save it as CSV") from None


def _check_archive(path: Path, max_bytes: int) -> None:
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > max_bytes:
            limit = f"the limit of {max_bytes // 10**6} MB"
            raise ValueError(f"{path} unpacks to over {limit}: save it as CSV, or use a part of it")
        # Programs that write formulas leave out their values, which would then pass for blanks.
        for name in archive.namelist():
            is_sheet = name.startswith(("xl/worksheets/", "content.xml"))
            if is_sheet and (found := _UNSAVED.search(archive.read(name))):
                cell = (found[1] or found[2]).decode()
                raise ValueError(
                    f"{path} has a formula without a saved value, in a cell {cell}: "
                    "open it in a spreadsheet program, and save it again"
                )


def _rows(book: calamine.CalamineWorkbook, name: str, max_cells: int) -> list[list[str]]:
    is_ods = str(book.path).lower().endswith(".ods")
    sheet = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
    height, width = (last + 1 for last in sheet.end or (0, 0))
    if height * width > max_cells:
        raise ValueError(
            f"the sheet {name!r} of {book.path} reaches row {height:,} and column {width:,}, over "
            f"the limit of {max_cells:,} cells: delete what lies outside the table"
        )
    # Otherwise a failed formula would pass for a blank.
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    texts = [list(map(_text, row)) for row in rows]
    # A cell merged down over several rows belongs to each, and is no blank in the lower ones.
    merges = _ods_merges(str(book.path), name) if is_ods else sheet.merged_cell_ranges
    for (top, column), (bottom, _) in merges:
        for row in filter(any, texts[top + 1 : bottom + 1] if column < width else ()):
            row[column] = texts[top][column]
    return texts


def _ods_merges(path: str, name: str) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """The top and bottom of each merged cell, which calamine does not report for this format."""
    with zipfile.ZipFile(path) as archive:
        sheets = ElementTree.fromstring(archive.read("content.xml")).iter(f"{_ODS}table")
    top, sheet = 0, next(each for each in sheets if each.get(f"{_ODS}name") == name)
    for row in sheet.iter(f"{_ODS}table-row"):
        column = 0
        for cell in row:
            yield (top, column), (top + int(cell.get(f"{_ODS}number-rows-spanned", 1)) - 1, column)
            column += int(cell.get(f"{_ODS}number-columns-repeated", 1))
        top += int(row.get(f"{_ODS}number-rows-repeated", 1))


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.value if isinstance(cell, calamine.CellError) else str(cell)
