"""The worksheets of an Excel or OpenDocument file, each as the CSV that saving it would give."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from maincharacter.errors import MainCharacterError

MAX_UNPACKED_BYTES = 1 << 30
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def is_workbook(start: bytes) -> bool:
    return start.startswith(_STARTS)


def worksheets(path: Path) -> Iterator[tuple[str, bytes]]:
    """The name and content of each one that is not hidden."""
    import fastexcel

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as packed:
                if sum(file.file_size for file in packed.infolist()) > MAX_UNPACKED_BYTES:
                    raise MainCharacterError(
                        f"{path}: unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} "
                        'GiB; save it as "CSV UTF-8"'
                    )
        book = fastexcel.read_excel(path.read_bytes())
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.visible == "visible" and sheet.width:
                cells = pl.DataFrame(sheet).select(
                    pl.all().str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")
                )
                yield name, cells.write_csv(include_header=False).encode()
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise MainCharacterError(
            f"{path}: a damaged or password-protected workbook, or none at all"
        ) from error
