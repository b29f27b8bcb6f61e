"""The cells of a workbook's sheets, as the text that a CSV file would hold."""

import re
import zipfile
from pathlib import Path

import python_calamine as calamine

from active_env import checks

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# A cell takes about this many times as many bytes in a workbook's XML as in a CSV file.
_XML_FACTOR = 5
_UNSAVED = re.compile(
    rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>|</c>)'
)


def read_sheets(path: Path, only: str, max_bytes: int) -> dict[str, list[list[str]]]:
    """Each visible sheet's rows from A1 on, by name; or those of the sheet `only`."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(part.file_size for part in archive.infolist()) > _XML_FACTOR * max_bytes:
                    raise ValueError(
                        f"{path} unpacks to over the limit of {_XML_FACTOR * max_bytes // 10**6} "
                        "MB: save the table as CSV, or use a part of it"
                    )
                _require_saved_values(path, archive)
        with calamine.load_workbook(path) as book:
            visible = calamine.SheetVisibleEnum.Visible
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
            if only and only not in book.sheet_names:
                raise ValueError(f"{path} has an {checks.unknown('sheet', only, names)}")
            return {name: _rows(book, name, max_bytes // 2) for name in ([only] if only else names)}
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"{path} cannot be read as a workbook ({error}): save the table as CSV"
        ) from None


def _require_saved_values(path: Path, archive: zipfile.ZipFile) -> None:
    """Programs that write formulas leave out their values, which would then pass for blanks."""
    for part in archive.namelist():
        if part.startswith("xl/worksheets/") and (found := _UNSAVED.search(archive.read(part))):
            raise ValueError(
                f"{path} has a formula without a saved value, in a cell {found[1].decode()}: open "
                "it in a spreadsheet program, and save it again"
            )


def _rows(book: calamine.CalamineWorkbook, name: str, max_cells: int) -> list[list[str]]:
    has_merges = not str(book.path).lower().endswith(".ods")  # which calamine cannot see there
    sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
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
    for (top, column), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        for row in filter(any, texts[top + 1 : bottom + 1] if column < width else ()):
            row[column] = texts[top][column]
    return texts


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.value if isinstance(cell, calamine.CellError) else str(cell)
