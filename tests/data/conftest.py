import io

import openpyxl
import pytest

from bayescheck.data import read_table


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Save text or bytes as a file, and open it."""
    folder = tmp_path_factory.mktemp("tables")

    def save(content, name="data.csv", **options):
        path = folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return save


@pytest.fixture(scope="session")
def workbook():
    """The bytes of a workbook with these sheets."""

    def make(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(file := io.BytesIO())
        return file.getvalue()

    return make
