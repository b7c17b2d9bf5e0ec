"""Workbooks for tests, also such as openpyxl would never write."""

import re
from zipfile import ZipFile

import openpyxl


def save_workbook(name, active=0, **sheets):
    """A cell is a value, or a value and its number format."""
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for line, row in enumerate(rows, start=1):
            for column, cell in enumerate(row, start=1):
                value, number_format = cell if isinstance(cell, tuple) else (cell, None)
                written = sheet.cell(line, column, value)
                written.number_format = number_format or written.number_format
    workbook.active = active
    workbook.save(name)
    return workbook


def edit_part(name, part, pattern, replacement):
    with ZipFile(name) as archive:
        parts = {entry: archive.read(entry) for entry in archive.namelist()}
    parts[part], count = re.subn(pattern.encode(), replacement.encode(), parts[part])
    assert count
    with ZipFile(name, "w") as archive:
        for entry, content in parts.items():
            archive.writestr(entry, content)
