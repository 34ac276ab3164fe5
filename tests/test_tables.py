"""Tables as people save them read like clean ones."""

import datetime as dt

import openpyxl
import pytest

from functionz import read_table

CLEAN = "vendor,net amount\nAcme,1200.5\nCafé Zoë,-30\n"
ROWS = [{"vendor": "Acme", "net_amount": 1200.5}, {"vendor": "Café Zoë", "net_amount": -30}]


@pytest.fixture
def read(tmp_path):
    def saved_and_read(content):
        (tmp_path / "table.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / "table.csv")

    return saved_and_read


@pytest.mark.parametrize(
    "content",
    [
        *(
            CLEAN.encode(name)
            for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
        ),
        *(CLEAN.replace("\n", ending) for ending in ("\r\n", "\r", "\n\n", ",\n,,\n")),
        *(CLEAN.replace(",", delimiter) for delimiter in (";", "\t", "|", " , ")),
        CLEAN.rstrip(),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Invoices of March\n\n" + CLEAN,
        CLEAN.replace("Café", "vendor,net amount\nCafé"),
        ' VENDOR ,"Net-Amount" \nAcme ,"$1,200.50"\n"Café  Zoë",(30.00)\n',
        "Vendor;Net Amount\nAcme;1.200,50 €\nCafé Zoë;30,00-\n",
        "Vendor;Net Amount\nAcme;1\u00a0200,5\nCafé Zoë;\u221230\n",
    ],
)
def test_untidy_files_give_the_same_rows(read, content):
    assert read(content) == ROWS


def test_a_workbook_gives_them_too(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["Report"],
        [],
        ["Vendor", "Net amount", "Due"],
        ["Acme", 1200.5, dt.date(2026, 3, 1)],
        ["Café Zoë", "-30"],
    ):
        book.active.append(row)
    book.save(tmp_path / "table.xlsx")
    assert read_table(tmp_path / "table.xlsx") == [ROWS[0] | {"due": "2026-03-01"}, ROWS[1] | {"due": ""}]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["00123", "45"], ["00123", "45"]),
        (["4111111111111111", "1"], ["4111111111111111", "1"]),
        (["12", "n/a", ""], [12, None, None]),
        (["12", "1O"], ["12", "1O"]),
        (["1.5", '"2,5"'], ["1.5", "2,5"]),
        (["2026-03-01", "NA"], ["2026-03-01", "NA"]),
        (['"a, ""b"" , c"'], ['a, "b" , c']),
    ],
)
def test_a_column_is_numbers_only_if_all_of_it_is(read, cells, values):
    assert [row["value"] for row in read("key,value\n" + "".join(f"k,{cell}\n" for cell in cells))] == values


def test_no_column_is_lost_to_a_repeated_or_absent_name(read):
    assert read("a,A,\n1,2,3\n") == [{"a": 1, "a_2": 2, "column_3": 3}]
    assert read("") == read("a,b\n") == []


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("a,b\n1,2\n3,4\n5,6,7\n", "more cells"),
        ('a,b\n1,"2\n3,4\n', "quotes"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "not text"),
        (b"PK\x03\x04broken", "not an Excel workbook"),
    ],
)
def test_what_is_no_table_is_refused_with_its_cause(read, content, said):
    with pytest.raises(ValueError, match=said):
        read(content)


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("note\ngood\nbad\nfine, thanks\n", [{"note": "good"}, {"note": "bad"}, {"note": "fine, thanks"}]),
        ("amount\n1,50\n2,75\n", [{"amount": 1.5}, {"amount": 2.75}]),
        ("Item;Price, EUR\nnail;1,50\n", [{"item": "nail", "price_eur": 1.5}]),
        ("Date:,2026-03-01,,\na,b,c,d\n1,2,3,4\n", [{"a": 1, "b": 2, "c": 3, "d": 4}]),
        ("Invoices, March\na,b,c\n1,2,3\n", [{"a": 1, "b": 2, "c": 3}]),
        (",a\n0,x\n1,y\n", [{"column_1": 0, "a": "x"}, {"column_1": 1, "a": "y"}]),
    ],
)
def test_the_header_and_the_delimiter_are_found(read, content, rows):
    assert read(content) == rows


def test_what_only_looks_like_an_amount_stays_text(read):
    first = read("नाम,tel,fee,x\nb,+4915112345678,$5,1.5E-05\nc,1,¥500,2\n")[0]
    assert first == {"नाम": "b", "tel": "+4915112345678", "fee": "$5", "x": 1.5e-5}


@pytest.mark.parametrize(
    ("last", "kept"),
    [
        ("Total,,12.50", False),
        (",Grand total:,12.5", False),
        ("SUMME,,\uff11\uff12\uff0e\uff15", False),
        (",Total,40", True),
        ("3,Total,12.50", True),
        (",Total,", True),
        (",Summers,12.50", True),
    ],
)
def test_a_last_row_is_dropped_only_if_it_is_called_a_total_and_is_one(tmp_path, last, kept):
    (path := tmp_path / "table.csv").write_text(f"no,vendor,amount\n7,Acme,10\n8,Zed,2.50\n{last}\n", "utf-8")
    rows = read_table(path)
    assert rows[:2] == [{"no": 7, "vendor": "Acme", "amount": 10}, {"no": 8, "vendor": "Zed", "amount": 2.5}]
    assert len(rows) == 2 + kept
