"""What an engineer would write in DuckDB: a duplicate check on each side, and one full outer join.

python baseline.py SOURCE TARGET KEY [MEMORY_LIMIT] prints the keys only in the source, only in the target, and changed.
"""

import sys
import tempfile

import duckdb

source, target, key, *limit = sys.argv[1:]
with tempfile.TemporaryDirectory() as spill:
    db = duckdb.connect(config={"temp_directory": spill, **({"memory_limit": limit[0]} if limit else {})})
    db.execute("SET enable_progress_bar = false")
    for path in (source, target):
        assert not db.execute(f"SELECT {key} FROM '{path}' GROUP BY 1 HAVING count(*) > 1").fetchall()
    names = [row[0] for row in db.execute(f"DESCRIBE FROM '{source}'").fetchall() if row[0] != key]
    unlike = " OR ".join(f"s.{name} IS DISTINCT FROM t.{name}" for name in names)
    counts = db.execute(f"""
        SELECT count(*) FILTER (t.{key} IS NULL), count(*) FILTER (s.{key} IS NULL),
            count(*) FILTER (s.{key} = t.{key} AND ({unlike}))
        FROM '{source}' s FULL OUTER JOIN '{target}' t ON s.{key} = t.{key}""").fetchall()
print(*counts[0])
