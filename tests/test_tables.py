"""Tables as people save them read like clean ones."""

import datetime as dt
import zipfile

import openpyxl
import pytest

from functionz import read_table
from tests.support.workbooks import rewritten, workbook

CLEAN = "vendor,net amount\nAcme,1200.5\nCafé Zoë,-30\n"
ROWS = [{"vendor": "Acme", "net_amount": 1200.5}, {"vendor": "Café Zoë", "net_amount": -30}]


@pytest.fixture
def read(tmp_path):
    def saved_and_read(content, **options):
        (tmp_path / "table.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / "table.csv", **options)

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
        f"```csv\n{CLEAN}```\n",
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Invoices of March\n\n" + CLEAN,
        CLEAN.replace("Café", "vendor,net amount\nCafé"),
        ' VENDOR ,"Net-Amount" \nAcme ,"$1,200.50"\n"Café Zoë",(30.00)\n',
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
        ["Café Zoë", -30],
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
        (b"\xef\xbb\xbfname\nJos\xe9\n", "not text"),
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


@pytest.mark.parametrize("last", ["Total,,12.50", ",Grand total:,12.5", "SUMME,,\uff11\uff12\uff0e\uff15"])
def test_a_row_that_can_only_be_totals_is_left_out(read, last):
    assert [row["amount"] for row in read(f"no,vendor,amount\n7,Acme,10\n8,Zed,2.50\n{last}\n")] == [10, 2.5]
    assert len(read("vendor,count,amount\nAcme,1,10\nZed,3,2.50\nTotal,4,12.50\n")) == 2


@pytest.mark.parametrize(
    "text", ["vendor,amount\nAcme,100\nZed,200\nTotal,300\n", "vendor,n,amount\nAcme,1,5\nTotal,1,5\n"]
)
def test_a_row_that_may_be_totals_or_a_firm_is_refused(read, text):
    with pytest.raises(ValueError, match=r"row \d looks like totals.*Delete it"):
        read(text)


@pytest.mark.parametrize(
    "last", [",Total,40", "3,Total,12.50", ",Total,", ",Summers,12.50", ",Total Energy,12.50"]
)
def test_any_other_last_row_is_kept(read, last):
    rows = read(f"no,vendor,amount\n7,Acme,10\n8,Zed,2.50\n{last}\n")
    assert rows[:2] == [{"no": 7, "vendor": "Acme", "amount": 10}, {"no": 8, "vendor": "Zed", "amount": 2.5}]
    assert rows[2]["vendor"] == last.split(",")[1]


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("word\nfirst\nword\n", [{"word": "first"}, {"word": "word"}]),
        ("a,b,,\nx,y,z,w\n", [{"a": "x", "b": "y", "column_3": "z", "column_4": "w"}]),
        ("Staff\n\nname,city\nAnn,Oslo\n", [{"name": "Ann", "city": "Oslo"}]),
        ("Sales\nby: Ann\nname,n\nAnn,1\nBo,2\n", [{"name": "Ann", "n": 1}, {"name": "Bo", "n": 2}]),
        ("Sales,,\n,,\narea,2025,2026\nN,1,2\n", [{"area": "N", "2025": 1, "2026": 2}]),
        ('a,b\n"1 High St\r\nOld  Town","x\ty"\n', [{"a": "1 High St\r\nOld  Town", "b": "x\ty"}]),
        ('a,b\n"say ""x"" ,y" ,z\n', [{"a": 'say "x" ,y', "b": "z"}]),
    ],
)
def test_rows_and_text_are_kept(read, content, rows):
    assert read(content) == rows


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("name\nBolt, small\nNut, large\n", "row 1 may be a title or the header"),
        ("name,city,,\nA,Oslo,,\n\nB,Rome,1,2\nC,Bern,3,4\n", "row 1 may be a title or the header"),
        ("part,mass,length\n,kg,mm\nbolt,0.5,40\n", r"row 2 looks like units.*'kg'"),
        ("part,mass\n-,kg\nbolt,0.5\n", "row 2 looks like units"),
        ("part,Sales,Costs\nname,net,net\nbolt,1,2\n", "row 2 looks like units or a second header"),
        ('a,b\nx,15\n\ny,"2,400"\n', r"row 4: 2,400 could be 2400 or 2\.400.*decimal="),
        ("a;b\nx;1.200\n", r"row 2: 1\.200 could be 1\.200 or 1200"),
        ('a,b\n"1,5",1.234\n', r"1\.234 could be"),
    ],
)
def test_what_is_ambiguous_is_refused_by_its_row(read, content, said):
    with pytest.raises(ValueError, match=said):
        read(content)


@pytest.mark.parametrize(
    ("content", "options", "value"),
    [
        ("a,b\nx,1.234\n", {}, 1.234),
        ("a;b\nx;1,234\n", {}, 1.234),
        ("a;b\n2,50;1.234\n", {}, 1234),
        ('a,b\n2.50,"1,234"\n', {}, 1234),
        ('a,b\nx,"1,234"\ny,"1,000,000"\n', {}, 1234),
        ('a,b\nx,"1,234"\n', {"decimal": "."}, 1234),
        ("a;b\nx;1.234\n", {"decimal": ","}, 1234),
    ],
)
def test_the_file_or_an_option_settles_the_decimal_mark(read, content, options, value):
    assert read(content, **options)[0]["b"] == value


@pytest.mark.parametrize(
    "error", ["#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", "#NV", "Err:502"]
)
def test_an_error_among_numbers_is_no_value(read, error):
    rows = [["item", "ratio"], ["a", error], ["b", 1.5]]
    for content in (workbook(Data=rows), "\n".join(f"{item},{ratio}" for item, ratio in rows)):
        assert [row["ratio"] for row in read(content)] == [None, 1.5]


@pytest.mark.parametrize(("encoding", "city"), [("cp1251", "Новосибирск"), ("shift_jis", "さいたま市")])
def test_another_encoding_must_be_named(read, encoding, city):
    content = f"city,n\n{city},1\n".encode(encoding)
    with pytest.raises(ValueError, match="or pass encoding="):
        read(content)
    with pytest.raises(ValueError, match="not text in the encoding klingon"):
        read(content, encoding="klingon")
    assert read(content, encoding=encoding) == [{"city": city, "n": 1}]


def test_a_workbooks_cells_keep_their_types(read):
    header = ["code", "count", "paid", "at"]
    content = workbook(Parts=[header, ["2.400", 0, False, dt.time(8, 30)], ["3", 1.234, True, None]])
    assert repr(read(content)) == repr(
        [
            {"code": "2.400", "count": 0, "paid": False, "at": "08:30:00"},
            {"code": "3", "count": 1.234, "paid": True, "at": ""},
        ]
    )


def test_a_sheet_must_be_named_where_several_have_content(read):
    data = [["item"], ["bolt"]]
    several = workbook(Notes=[["About"], ["Provisional"]], Data=data)
    for options in ({}, {"sheet": "Absent"}):
        with pytest.raises(ValueError, match=r"\['Notes', 'Data'\].*sheet="):
            read(several, **options)
    hidden = workbook(Empty=[], Old=[["item"], ["nut"]], Data=data, hidden=["Old"])
    assert read(several, sheet="Data") == read(hidden) == [{"item": "bolt"}]
    assert read(hidden, sheet="Old") == [{"item": "nut"}]
    assert read(workbook(Empty=[])) == []


def test_a_formula_gives_its_saved_value_or_is_refused(read):
    content = workbook(Data=[["a", "b"], [1, "=A2*2"]])
    with pytest.raises(ValueError, match="formula in B2 has no saved value"):
        read(content)
    for kind, saved, value in ((b"n", b"2", 2), (b"str", b"", "")):
        cell = b'<c r="B2" t="%s"><f>A2*2</f><v>%s</v></c>' % (kind, saved)
        assert read(rewritten(content, rb'<c r="B2".*?</c>', cell)) == [{"a": 1, "b": value}]


def test_a_sheets_declared_size_and_far_formatting_change_nothing(read):
    content = workbook(Data=[["a", "b"], [1, 2], [3, 4]])
    far = rewritten(content, b"</sheetData>", b'<row r="1048576"><c r="Z1048576" s="0"/></row></sheetData>')
    for changed in (rewritten(far, b'"A1:B3"', b'"A1:Z1048576"'), rewritten(content, b'"A1:B3"', b'"A1"')):
        assert read(changed) == [{"a": 1, "b": 2}, {"a": 3, "b": 4}]


def test_a_small_file_cannot_ask_for_much_memory(read, tmp_path):
    with pytest.raises(ValueError, match="row 1 has 5,002 columns"):
        read("a,b" + "," * 5000 + "\n" + "1,2\n" * 5000)
    with pytest.raises(ValueError, match="spans over 10,000,000 cells"):
        read(workbook(Data=[["a"], *[[1]] * 1000, {"XFD": "note"}]))
    with (
        zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("xl/sharedStrings.xml", "w") as part,
    ):
        part.write(bytes(30_000_000))
    with pytest.raises(ValueError, match="bytes unpack to 30,000,000"):
        read_table(tmp_path / "bomb.xlsx")


def test_a_stored_function_reads_tables_in_the_sandbox(lib):
    lib.add(
        "import functionz\ndef rows(path: str, options: dict): return functionz.read_table(path, **options)"
    )
    sheets = workbook(Notes=[["x"]], Data=[["vendor", "net amount"], ["Acme", 1200.5], ["Café Zoë", -30]])
    for content, options in (
        (CLEAN.encode(), {}),
        (CLEAN.encode("cp1252"), {}),
        (CLEAN.encode("utf-16"), {}),
        (CLEAN.encode("mac_roman"), {"encoding": "mac_roman"}),
        (sheets, {"sheet": "Data"}),
    ):
        assert lib.run("rows", {"options": options}, files={"path": ("table", content)}).result == ROWS


@pytest.mark.parametrize(
    "text",
    [
        "name,city,\nAnn,Paris,x\nBob,Rome,5\n",
        "name,email,\nAnn,a@x.org,\n\nBob,b@x.org,left\nCy,c@x.org,new\n",
        "item,qty\nTea,1\n\nid,name,price\n1,a,2\n2,b,3\n3,c,4\n",
        "Report,March\n\nname,n\nAnn,1\n",
        "name,,\nAnn,1990,2001\nBob,1985,2003\n",
    ],
)
def test_rows_that_may_be_data_are_never_dropped_as_a_title(read, text):
    with pytest.raises(ValueError, match=r"row \d (may be a title|looks like units or a second header)"):
        read(text)


def test_years_make_a_header_and_late_cells_do_not(read):
    assert read("Sales\ncountry,2020,2021\nDE,1,2\nFR,3,4\n")[0] == {"country": "DE", "2020": 1, "2021": 2}
    rows = read("name,qty,\nAnn,1,\nBob,2,\n\nCy,3,late\nDi,4,late\nEd,5,late\n")
    assert [row["qty"] for row in rows] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    "text",
    ["item;qty;date\na;1.250;15.10\nb;2.000;16.11\n", 'item,qty,pages\na,"1,200","3,4"\nb,"2,500","7,9"\n'],
)
def test_another_column_never_makes_thousands_into_decimals(read, text):
    with pytest.raises(ValueError, match="could be"):
        read(text)


def test_dollars_are_grouped_and_addresses_are_text(read):
    assert [row["pay"] for row in read('name,pay\nAnn,"$52,000"\nBob,"$61,500"\n')] == [52000, 61500]
    assert read("ip,cost\n192.168.100.200,1.250\n") == [{"ip": "192.168.100.200", "cost": 1.25}]
