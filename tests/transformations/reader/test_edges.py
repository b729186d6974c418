import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.transformations.reader.test_excel import workbook
from tests.transformations.reader.test_round_trips import seeded

NAMES, VALUES = "shop,sold\n", "Ulm,11\nBonn,25\n"
TABLE = NAMES + VALUES
ROWS = {"shop": ["Ulm", "Bonn"], "sold": [11, 25]}
# The file, and the start of what the note says was left out.
SURROUNDED = {
    "comments": ("# made today\n# sold: boxes, net\n" + TABLE, "# made today"),
    "one comment as wide as the table": ("# sold: boxes, net\n" + TABLE, "# sold"),
    "comments with no space": ("#version=2\n#by:a,b,c\n" + TABLE, "#version"),
    "a hundred comments": ("# a, b; c\n" * 100 + TABLE, "# a"),
    "a last comment": (TABLE + "# done\n", "# done"),
    "units": (NAMES + ",kg\n" + VALUES, ",kg"),
    "units in brackets": (NAMES + "[-],[m³/h]\n" + VALUES, "[-],"),
    "ruler": (NAMES + "----,----\n" + VALUES + "\n(2 rows affected)\n\nCompletion time: 2027-01-02\n", "(2 rows"),
    "psql": (" shop | sold\n------+-----\n Ulm  |   11\n Bonn |   25\n(2 rows)\n\n", "------+"),
    "mysql": ("+--+--+\n| shop | sold |\n+--+--+\n| Ulm  | 11 |\n| Bonn | 25 |\n+--+--+\n2 rows in set\n", "+--+"),
    "markdown": ("| shop | sold |\n|:---|---:|\n| Ulm | 11 |\n| Bonn | 25 |\n", "|:---"),
    "source": (TABLE + "Source: the tills\n", "Source"),
    "footer with commas": (TABLE + "\nSource: tills, scales, guesses\nAll rights reserved\n", "Source"),
    "padded footer": (TABLE + ",\n* without returns,\nAsk us,\nPage 1 of 1,\n" + ",\n" * 90_000, "* without"),
    "sentence": (TABLE + "\nThese figures are not final\n", "These"),
    "totals": (TABLE + "Total,36", "Total,36"),
    "totals and a footer": (TABLE + "\nGrand total:,36\n\nPrinted on Monday\n", "Grand"),
    "ruled totals": (TABLE + "----,----\nSumme,36\n", "Summe"),
    "longer label": (TABLE + "Total of all shops,36\n", "Total of"),
    "Japanese totals": (TABLE + "合計,36\n", "合計"),
    "totals with no label": (TABLE + ",36\n", ",36"),
    "subtotals": (NAMES + "Ulm,11\nSouth total,11\nBonn,25\nWest total,25\nTotal,36\n", "Total,36"),
    "subtotals alone": (NAMES + "Ulm,11\nSubtotal,11\nBonn,25\nSubtotal,25\n", "Subtotal,25"),
}
ONLY_DATA = [
    TABLE + "Total,35\n",
    TABLE + "Total Energies,40\n",
    TABLE + "Kiel,36\n",
    TABLE + "Total,36\nKiel,1\n",
    TABLE + ",35\n",
    TABLE + "Kiel\n",
    TABLE + "\nBad Neustadt\n",
    TABLE + "\nBad Neustadt an der Saale,\n",
    TABLE + "\nSource: web,4\n",
    TABLE + "Note: closed,\n",
    TABLE + "#1 shop,4\n# 2 shop,5\n",
    TABLE + "-,-\n",
    NAMES + "Total,5\nUlm,7\nTotal,12\n",
    NAMES + "Ulm,5\nTotal Energies,5\n",
    NAMES + "Kiel,m\n" + VALUES,
    NAMES + ",unknown\n" + VALUES,
    NAMES + "-,-\n" + VALUES,
    "id,shop,sold\n1,Ulm,11\n2,Bonn,25\n3,Total,20\n",
    "#,shop,sold\n1,Ulm\n2,Bonn,25\n",
    "# of boxes,shop\n1,Ulm\n2,Bonn\n",
    "# name,score\nAnn,absent\nBo,5\n",
    "colour,name\n#ff0000,red\n#00ff00,green\n",
    "remark\nfine\n\nSource: a friend of mine\n",
    "task,hours\nPaint,\nSand,2\n\nCall the man about the roof.\n",
]


@pytest.mark.parametrize("way", SURROUNDED)
def test_what_surrounds_a_table_is_left_out_and_named(read, way):
    text, left_out = SURROUNDED[way]
    result, inspection = read(text), read.inspect(text)
    assert result.columns == inspection.preview.to_pydict() == ROWS
    assert f"`{left_out}" in result.notes
    assert f"`{left_out}" in "".join(inspection.notes)


@pytest.mark.parametrize("text", ONLY_DATA)
def test_rows_that_only_resemble_an_edge_are_kept(read, text):
    assert read(text).conversion.rows == len(text.replace("\n\n", "\n").splitlines()) - 1


def test_what_is_left_out_can_be_kept(read):
    text = NAMES + ",kg\nUlm,11\n# moved\nBonn,25\nTotal,36\nSource: tills\n"
    assert read(text).columns == ROWS
    assert "Comment lines left out between the rows (set `keep_notes` to read them): 1." in read(text).notes
    assert read(text, keep_totals=True).columns["shop"] == ["Ulm", "Bonn", "Total"]
    assert read(text, keep_totals=True, keep_notes=True).conversion.rows == 6


def test_totals_may_be_rounded_and_stand_beside_averages(read):
    text = "year;shop;sold;price\n2027;a;1.000,33;2\n2027;b;2.000,33;4\n2027;Total;3.000,67;3\n"
    assert read(text).columns["shop"] == ["a", "b"]


def test_each_file_has_its_own_totals(read):
    assert read(TABLE + "Total,36\n", NAMES + "Kiel,4\nTotal,4\n").columns["sold"] == [11, 25, 4]


@pytest.mark.long
@pytest.mark.parametrize("section", [10, 30_000])
def test_totals_of_a_long_file_are_checked_against_all_of_it(read, section):
    rows = "7,2\n" * section + f"Subtotal,{2 * section}\n"
    text = "id,n\n" + rows + "8,1\n" * 50_000 + "Subtotal,50000\n"
    result = read(text + f"Total,{2 * section + 50_000}\n")
    assert (result.types, sum(result.columns["n"])) == (["int64", "int64"], 2 * section + 50_000)
    assert read("id,n\n" + "8,1\n" * 50_000 + "Total,49000\n").conversion.rows == 50_001


def test_a_workbook_has_the_same_edges(read):
    rows = [["shop", "sold"], [None, "kg"], *[["Ulm", 0.5]] * 5000, ["Total", 2500], [], ["Source: tills"]]
    result = read(workbook(data=rows), suffix=".xlsx")
    assert result.columns == {"shop": ["Ulm"] * 5000, "sold": [0.5] * 5000}
    assert all(what in result.notes for what in ("a row of units", "the totals", "a footer"))


SHOPS = st.sampled_from(["Ulm", "Bad Ems", "#7", "Sumatra", "Source", "kg", "Am Alten Markt 4", "--", "(closed)"])


@pytest.mark.long
@seeded
@given(
    rows=st.lists(st.tuples(SHOPS, st.integers(-999, 99_999), st.integers(1, 50)), min_size=2, max_size=70),
    above=st.sampled_from([[], ["# one", "# two: a, b, c"], ["Sales", ""]]),
    under=st.sampled_from([[], ["|EUR|pcs"], ["----|---|-"]]),
    error=st.sampled_from([None, 0, 0, 5000]),
    below=st.sampled_from([[], ["", "(9 rows affected)"], ["||", "Note: not final||"], ["Source: tills", "© 2027 us"]]),
    delimiter=st.sampled_from(",;\t"),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_exactly_the_rows_of_values_are_read(read, rows, above, under, error, below, delimiter, newline):
    total = [] if error is None else [("Total", *(2 * error * 999 + sum(row[n] for row in rows) for n in (1, 2)))]
    lines = [*above, "shop|sold|boxes", *under, *("|".join(map(str, row)) for row in rows + total), *below]
    found = read(newline.join(lines).replace("|", delimiter)).table.to_pylist()
    assert [tuple(row.values()) for row in found] == rows + (total if error else [])
