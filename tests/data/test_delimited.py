import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayescheck.core.errors import InputError

CLEAN = "dose,größe\n0.435,a\n12,b\n-1.5,a\n"

AS_SAVED = {
    "semicolons": "dose;größe\n0,435;a\n12;b\n-1,5;a\n",
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": CLEAN.encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "title": "Trial 7\nExported on Monday\n\n" + CLEAN,
    "padded title": "Trial 7,\n,\n" + CLEAN,
    "preamble": "Site,Leeds\nYear,2024\n\n" + CLEAN,
    "comments": "# doses, in mg\n" + CLEAN.replace("12,", "# checked\n12,"),
    "declared delimiter": "sep=|\n" + CLEAN.replace(",", "|"),
    "blank rows": CLEAN.replace("12,", "\n,\n  \n12,") + "\n\n",
    "total and source": CLEAN + "10.935,Total\n\nSource: our own lab\n",
    "write.csv": '"","dose","größe"\n"1",0.435,"a"\n"2",12,"b"\n"3",-1.5,"a"\n',
    "write.table": '"dose","größe"\n"1",0.435,"a"\n"2",12,"b"\n"3",-1.5,"a"\n',
    "spaces and case": ' Dose , GRÖßE\n0.435 , a\n 12, "b"\n−1.5, a \n',
    "trailing commas": "dose,größe\n0.435,a,\n12,b,\n-1.5,a,\n",
}


@pytest.mark.parametrize("content", AS_SAVED.values(), ids=AS_SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(saved, content):
    table = saved(content).complete(["dose", "größe"])
    codes, levels = table.labels("größe")
    assert table.numbers("dose").tolist() == [0.435, 12, -1.5]
    assert (codes.tolist(), levels, table.rows_dropped) == ([0, 1, 0], ("a", "b"), 0)


@pytest.mark.parametrize(
    ("content", "name", "column"),
    [
        ("wait\n0,435\n1,5\n", "a.csv", "wait"),
        ("Waits\n\nwait\n0.435\n1.5\n", "a.csv", "wait"),
        ("waiting time\n0.435\n1.5\n", "a.txt", "waiting time"),
        ("  n   wait\n  1  0.435\n 10    1.5\n", "a.txt", "wait"),
        ("# of hours,n\n0.435,1\n1.5,2\n", "a.csv", "# of hours"),
    ],
)
def test_narrow_and_typed_files(saved, content, name, column):
    assert saved(content, name).numbers(column).tolist() == [0.435, 1.5]


def test_a_single_row(saved):
    table = saved("successes,trials\n12,20")
    assert (table.counts("successes").tolist(), table.counts("trials").tolist()) == ([12], [20])


def test_errors_give_the_row_that_the_file_shows(saved):
    table = saved('Title\n\nx,note\n1,"two\nlines"\n\n# aside\nNA,a\noops,b\n').complete(["x"])
    with pytest.raises(InputError, match=r"data\.csv, row 8, column 'x': 'oops'"):
        table.numbers("x")


def test_what_was_skipped_is_noted(saved):
    notes = saved("Title\n\ng;x\na;0,5\n\nb;1\nTotal;1,5\n").complete(["x"]).notes
    for fact in ("2 rows above the header", "total", "1 blank", "decimal commas"):
        assert sum(fact in note for note in notes) == 1


def test_a_level_named_total_is_data(saved):
    assert len(saved("g,x\nTotal,1\nPartial,2\nTotal,3\n")) == 3


def test_options_settle_the_layout(saved):
    table = saved(
        "a:b\nx:вес\n1:2\n".encode("cp1251"), delimiter=":", header_row=2, encoding="cp1251"
    )
    assert table.numbers("вес").tolist() == [2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows of data"),
        ("x,y\n1,2\n3\n4,5\n", "row 3: 1 cell where the table has 2"),
        ("x,y\n1,0,5\n2,0,7\n", "row 2: 3 cells where the table has 2"),
        ('x,y\n1,"a\n2,b\n3,c\n', "row 2: a quote is never closed"),
        ("x,x\n1,2\n", "two columns are named 'x'"),
        ("x,y\n1,2\n\nx,y\n3,4\n", "row 4, column 'x': 'x'"),
        (b"x,y\n" + b"1,2\n" * 90_000 + b"\xe9,3\n", "encoding="),
        (b"\x1f\x8b\x08\x00\x00\x00\x00\x00", "not text"),
    ],
    ids=range(9),
)
def test_a_broken_file_is_refused_with_its_cause(saved, content, message):
    with pytest.raises(InputError, match=message):
        saved(content).complete(["x"]).numbers("x")


@given(
    rows=st.lists(
        st.tuples(st.floats(-1e12, 1e12), st.sampled_from(["a", "b, c", 'd "e"', "é;f"])),
        min_size=3,
        max_size=20,
    ),
    delimiter=st.sampled_from(",;\t|"),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    mark=st.sampled_from(".,"),
)
def test_any_dialect_gives_back_what_was_written(
    saved, rows, delimiter, newline, encoding, quoting, mark
):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=newline, quoting=quoting)
    writer.writerow(["x", "label"])
    writer.writerows((f"{x:.17e}".replace(".", mark), label) for x, label in rows)
    table = saved(text.getvalue().encode(encoding))
    codes, levels = table.labels("label")
    assert list(zip(table.numbers("x"), (levels[code] for code in codes), strict=True)) == rows


@given(st.binary(max_size=40) | st.text('x1,;"\n\r .#-\t\0é', max_size=40))
def test_any_content_is_read_or_refused_in_one_line(saved, content):
    try:
        table = saved(content)
        table = table.complete(table.columns)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert all(len(table.labels(column)[0]) == len(table) for column in table.columns)
