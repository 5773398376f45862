import datetime as dt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayescheck.core.errors import InputError
from bayescheck.data import read_table

MOMENT = dt.datetime(2024, 3, 25, 14, 5, tzinfo=dt.UTC).timestamp()


def times(cells, **options):
    return read_table({"t": cells}, **options).times("t").tolist()


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-25T14:05:00Z",
        "2024-03-25 14:05",
        "2024-03-25 19:35:00.000+0530",
        "2024/03/25 2:05:00 PM",
        "25.03.2024 15:05 CET",
        "3/25/24 10:05 am EDT",
        "25-Mar-24 15:05 Europe/Paris",
        "Mon, 25 Mar 2024 14:05:00 GMT",
        "March 25th, 2024 at 4:05 p.m. UTC+2",
        "20240325T140500Z",
    ],
)
def test_spellings(text):
    assert times([text]) == [MOMENT]


def test_unsorted_and_tied_times_across_a_clock_change():
    cells = ["2024-03-31 03:30+02:00", "2024-03-31 01:30+01:00", "2024-03-31T00:30Z"]
    assert np.diff(times(cells)).tolist() == [-3600, 0]
    local = ["2024-03-31 01:30", "2024-03-31 03:30"]
    assert np.diff(times(local, timezone="Europe/Paris")).tolist() == [3600]


def test_one_clear_date_settles_the_order_for_every_subset():
    table = read_table({"t": ["03/04/2024", "13/04/2024"]})
    assert table.take(slice(1)).times("t").tolist() == times(["2024-04-03"])


@pytest.mark.parametrize(
    ("order", "iso"), [("dmy", "2005-04-03"), ("mdy", "2005-03-04"), ("ymd", "2003-04-05")]
)
def test_the_flag_settles_the_order(order, iso):
    assert times(["03/04/05"], dates=order) == times([iso])


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["03/04/2024", "05/06/2024"], {}, "row 1.*dates='dmy' or dates='mdy'"),
        (["24-01-31"], {}, "dates='dmy' or dates='ymd'"),
        (["13/04/2024", "14/04/2024", "04/15/2024"], {}, "row 3"),
        (["2024-02-28", "2024-02-30"], {}, "row 2"),
        (["1 June 2024", "2 Junk 2024"], {}, "row 2"),
        (["2024-01-01 25:00"], {}, "row 1"),
        (["2024-01-01 10:00Z", "2024-01-01 11:00"], {}, "row 2.*timezone="),
        (["2024-01-01 10:00 IST"], {}, "write a UTC offset"),
        (["2024-10-27 02:30"], {"timezone": "Europe/Paris"}, "clock change"),
        ([1851.2, 1852.5], {}, "expected a date"),
    ],
)
def test_times_in_doubt_are_refused(cells, options, message):
    with pytest.raises(InputError, match=message):
        times(cells, **options)


def test_numbers_are_times_only_when_they_spell_dates():
    table = read_table({"year": [1851.2, 1852.5], "day": [19700102, 19700201]})
    assert (table.is_time("year"), table.is_time("day")) == (False, True)
    assert table.times("day").tolist() == [86400, 31 * 86400]


def test_an_instant_follows_the_options():
    table = read_table({"t": [1]}, timezone="Europe/Paris", dates="dmy")
    assert table.instant("25/03/24 15:05") == MOMENT
    with pytest.raises(InputError, match="'soon': expected a date"):
        table.instant("soon")


@given(
    stamps=st.lists(st.datetimes(dt.datetime(1900, 1, 1), dt.datetime(2100, 1, 1)), min_size=1),
    minutes=st.integers(-12 * 60, 14 * 60),
    spelling=st.sampled_from(
        ["%Y-%m-%dT%H:%M:%S.%f%z", "%d/%m/%Y %H:%M:%S,%f %z", "%b %d, %Y %I:%M:%S.%f %p %z"]
    ),
)
def test_written_times_read_back(stamps, minutes, spelling):
    stamps = [stamp.replace(tzinfo=dt.timezone(dt.timedelta(minutes=minutes))) for stamp in stamps]
    read = times([stamp.strftime(spelling) for stamp in stamps], dates="dmy")
    assert read == pytest.approx([stamp.timestamp() for stamp in stamps], rel=0, abs=2e-6)
