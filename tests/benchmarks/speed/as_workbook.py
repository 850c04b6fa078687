"""Saves a Parquet file as a workbook with shared strings, as Excel would."""

import sys

import pyarrow.parquet as pq
import xlsxwriter

table = pq.read_table(sys.argv[1])
with xlsxwriter.Workbook(sys.argv[2], {"default_date_format": "yyyy-mm-dd"}) as book:
    sheet = book.add_worksheet()
    sheet.write_row(0, 0, table.column_names)
    for at, row in enumerate(table.to_pylist(), 1):
        sheet.write_row(at, 0, row.values())
