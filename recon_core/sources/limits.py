"""How large an input may be. docs/reference/files.md states the same figures."""

from recon_core.errors import SourceError

MAX_UNPACKED_BYTES = 20 * 1024**3
# Real tables shrink about 5 to 50 times. Below the floor no ratio is held against a file.
MAX_PACKING_RATIO = 400
PACKING_FLOOR_BYTES = 256 * 1024**2
MAX_COLUMNS = 5_000
MAX_FILES = 1_000  # of one side, unless they are a folder of Parquet files
MAX_CELL_CHARACTERS = 1_000_000
MAX_LINE_BYTES = 16_000_000


def check_columns(count: int, where: str) -> None:
    if count > MAX_COLUMNS:
        raise SourceError(
            f"{where} has {count:,} columns, and the limit is {MAX_COLUMNS:,}. Export only the columns to compare."
        )


def check_unpacked(size: int, packed: int, where: str) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise SourceError(f"{where} unpacks to more than {MAX_UNPACKED_BYTES // 1024**3} GB. Export it as Parquet.")
    if size > max(PACKING_FLOOR_BYTES, packed * MAX_PACKING_RATIO):
        raise SourceError(
            f"{where} unpacks to more than {MAX_PACKING_RATIO} times its size, which no real table does. "
            "Export it again as CSV or Parquet."
        )


def cell_too_long(where: str) -> SourceError:
    return SourceError(
        f"{where} has a cell of more than {MAX_CELL_CHARACTERS:,} characters. "
        "Look for a quote that is never closed, or export the table without that column."
    )
