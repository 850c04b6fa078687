from contextlib import closing

import pytest

from recon_core import duck
from recon_core.sources.spelling import dates
from tests.support.tables import changed_keys, run_tables

YEARS = {
    "{day} {month} 2025": "January February March April May June July August September October November December",
    "{day}. {month} 2025": "Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
    "{day}-{month}-25": "JÄN FEB MRZ APR MAI JUN JUL AUG SEP OKT NOV DEZ",
    "{day} {month} 25": "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "{day} {month} 2025 09:30": "janv. févr. mars avr. mai juin juil. août sept. oct. nov. déc.",
    "{day} de {month} de 2025": "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre dic.",
    "{day}/{month}/2025": "gen feb mar apr mag giu lug ago set ott nov dic",
    "{day}-{month}-2025": "januari februari maart april mei juni juli augustus september oktober november december",
    "{day} de {month} de 25": "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dez.",
}


def read(cell):
    with closing(duck.connect()) as db:
        return duck.one_row(db, f"SELECT {dates.day(duck.literal(cell), day_first=False)}::VARCHAR")[0]


@pytest.mark.parametrize("form", YEARS)
def test_each_month_by_its_name(form):
    cells = [duck.literal(form.format(day=4, month=month)) for month in YEARS[form].split()]
    query = f"SELECT {dates.day('cell', day_first=False)}::VARCHAR FROM unnest([{', '.join(cells)}]) t(cell)"
    with closing(duck.connect()) as db:
        assert db.execute(query).fetchall() == [(f"2025-{month:02}-04",) for month in range(1, 13)]


@pytest.mark.parametrize(
    ("cell", "day"),
    [
        ("1er août 2025", "2025-08-01"),
        ("1.º de maio de 2025", "2025-05-01"),
        ("Thu, Sept. 4th, 2025", "2025-09-04"),
        ("04SEP99", "1999-09-04"),
        ("4 mai 2010", "2010-05-04"),
        ("9/4/2010", "2010-09-04"),
        ("Thu 9/4/10 12:30", "2010-09-04"),
        ("Sep-04-25 10:30", "2025-09-04"),
        ("4 jui 2025", None),
        ("31 avril 2025", None),
        ("4 marsh 2025", None),
    ],
)
def test_a_cell_with_a_month_in_words(cell, day):
    assert read(cell) == day


def test_files_in_two_languages_are_compared_by_their_days(tmp_path):
    source, target = "id,day\n1,4. März 2025\n2,5. Juni 2025\n", "id,day\n1,4 mars 2025\n2,5 juil. 2025\n"
    assert changed_keys(run_tables(tmp_path, source, target)) == ["2"]
