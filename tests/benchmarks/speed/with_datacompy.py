"""datacompy on Polars, with the arguments and the output of baseline.py."""

import sys

import datacompy
import polars

source, target, key = sys.argv[1:]
found = datacompy.PolarsCompare(polars.read_parquet(source), polars.read_parquet(target), join_columns=key)
print(len(found.df1_unq_rows), len(found.df2_unq_rows), len(found.intersect_rows) - found.count_matching_rows())
