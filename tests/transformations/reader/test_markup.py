import gzip

import pytest

PAGE = "<!DOCTYPE html>\n<html><body><h1>Sign in</h1>\n<p>Name, password</p></body></html>"
ORDERS = "<orders>\n<order><id>1</id></order>\n</orders>"


@pytest.mark.parametrize("suffix", [".xls", ".xlsx", ".csv", ".json", ".xml"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (PAGE, "is a web page"),
        (PAGE.encode("utf-16"), "is a web page"),
        (gzip.compress(PAGE.encode(), mtime=0), "is a web page"),
        ("\ufeff\r\n\r\n<TABLE border=1><TR><TD>a<TD>b<TR><TD>1<TD>2", "is a web page"),
        ("<div>\n<table><tr><td>a,b</td></tr></table></div>", "is a web page"),
        ("MIME-Version: 1.0\nContent-Type: text/html\n\n<html>", "is a web page"),
        ('<?xml version="1.0"?><Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"/>', "spreadsheet in XML"),
        (f'<?xml version="1.0"?>{ORDERS}', "is XML"),
        (ORDERS, "is XML"),
        ("<Error>Access denied</Error>", "is XML"),
        ('<orders count="0"/>\n', "is XML"),
    ],
    ids=range(11),
)
def test_markup_is_refused_whatever_it_is_called(read, suffix, content, cause):
    assert cause in read.fault(content, suffix=suffix).message


def test_a_sign_in_page_is_refused_where_csv_is_expected(read):
    assert "`2.csv` is a web page" in read.fault("a,b\n1,2\n", PAGE, format="csv", delimiter=",").message


@pytest.mark.parametrize("names", ["<TICKER>,<DATE>", "<TICKER>\t<DATE>", "<b>id</b>,<b>n</b>", "<5,>=5"])
def test_names_in_angle_brackets_are_not_markup(read, names):
    delimiter = "," if "," in names else "\t"
    assert list(read(f"{names}\n1{delimiter}2\n").columns.values()) == [[1], [2]]
