import threading
from contextlib import closing

import duckdb
import pytest

from recon_core import duck

ENDLESS = "SELECT sum(hash(n)) FROM range(1_000_000_000_000) numbers(n)"


@pytest.mark.parametrize("queries", [("SELECT 1", ENDLESS), (ENDLESS, "SELECT 1")])
def test_an_interrupt_reaches_all_that_is_done_at_once(queries):
    ended = threading.Event()

    def keep_interrupting():
        while not ended.wait(0.1):
            duck.interrupt(db)

    with closing(duck.connect()) as db:
        (watcher := threading.Thread(target=keep_interrupting)).start()
        try:
            with pytest.raises(duckdb.InterruptException):
                duck.at_once(db, queries, duck.one_row)
        finally:
            ended.set()
            watcher.join()
