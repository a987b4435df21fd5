"""Read the first visible sheet that holds a table from a spreadsheet."""

from pathlib import Path

import fastexcel
import polars as pl

from colonnade.tables.layout import SAMPLE_ROWS, find_header, tidy
from colonnade.tables.table import Table, refusal


def read_workbook(path: Path, party: str) -> Table:
    try:
        book = fastexcel.read_excel(path)
        sheets = []
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.visible == "visible" and sheet.height:
                sheets.append(sheet)
                if _is_table(sheet):
                    break
        if sheets:
            sheet = next(filter(_is_table, sheets), sheets[0])
            which = f" (sheet {sheet.name!r})" if len(book.sheet_names) > 1 else ""
            return _read_sheet(book, sheet, path.name + which, party)
    except fastexcel.FastExcelError as error:
        cause = f"this cannot be read as a workbook: {str(error).splitlines()[0]}"
        raise refusal(party, path.name, cause) from None
    return Table(party, path.name, pl.DataFrame(), "workbook")


def _is_table(sheet: fastexcel.ExcelSheet) -> bool:
    """A cover sheet has a title or a column of notes."""
    return sheet.height > 1 and sheet.width > 1


def _read_sheet(
    book: fastexcel.ExcelReader, sheet: fastexcel.ExcelSheet, origin: str, party: str
) -> Table:
    text = sheet.to_polars()
    top = [[cell or "" for cell in row] for row in text.head(SAMPLE_ROWS).rows()]
    above = find_header(top) + 1
    text = text.slice(above)
    if text.height:
        # As text, numbers lose digits. With types, a cell of another type may be lost whole.
        typed = book.load_sheet(
            sheet.name, header_row=None, skip_rows=above, schema_sample_rows=None
        ).to_polars()
        text = pl.DataFrame(
            exact if exact.null_count() == cells.null_count() else cells
            for exact, cells in zip(typed.iter_columns(), text.iter_columns(), strict=True)
        )
    return tidy(Table(party, origin, text, "workbook"), top[above - 1], above + 1)
