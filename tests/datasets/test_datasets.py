import csv
import datetime
import io
import json

import openpyxl
import pandas
import pytest

from oxynb import MAS, Bank, OxyError, OxyWarning, Tool
from tests.support.parts import echo

HEADER = ["text", "team", "Case id"]
ROWS = [
    ["Où est ma carte? It's late, again; help", "cards", "007"],
    ['She said "no"\nand left the café', "NA", "1.50"],
    ["  null | déjà vu", "=loans", "2027-03-01"],
]
ITEMS = [(text, team, {"case_id": case}) for text, team, case in ROWS]


def delimited(rows, separator=",", end="\n", **options):
    csv.writer(out := io.StringIO(), delimiter=separator, lineterminator="\n", **options).writerows(
        rows
    )
    return out.getvalue().replace("\n", end)


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet.iter_rows() for cell in row):
            if cell.value in ("007", "1.50"):  # as a spreadsheet keeps a formatted number
                cell.number_format = "000" if cell.value == "007" else "0.00"
                cell.value = float(cell.value)
            elif isinstance(cell.value, str):
                cell.data_type = "s"
    book.save(out := io.BytesIO())
    return out.getvalue()


TABLE = [HEADER, *ROWS]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
TITLED = [
    ["Tickets; all, by team"],
    [],
    ["text"],
    ["", "", ""],
    HEADER,
    [],
    ROWS[0],
    ["", "", ""],
    *ROWS[1:],
    [],
]
SAVED = {
    **{f"{ord(s)}.csv": delimited(TABLE, s).encode() for s in ",;\t|"},
    **{
        f"{name}.txt": delimited(TABLE, "\t", "\r\n").encode(name)
        for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252")
    },
    "mac.tsv": delimited(TABLE, ",", "\r").encode(),
    "quoted.xlsx": delimited(TABLE, quoting=csv.QUOTE_ALL).encode(),
    "sep.csv": ("sep=;\n" + delimited(TABLE, ";")).encode(),
    "upper": delimited([[" TEXT", "Team ", "CASE_ID"], *ROWS]).encode(),
    "titled.csv": delimited(TITLED, ";").encode(),
    "padded.csv": delimited(["", *row, "", ""] for row in TABLE).encode(),
    "joined.csv": (delimited(TABLE[:2]) + delimited([HEADER, *ROWS[1:]])).encode(),
    "list.json": json.dumps(RECORDS, indent=2).replace('"1.50"', "1.50").encode("utf-16"),
    "lines.json": "\r\n\r\n".join(map(json.dumps, RECORDS)).encode(),
    "fenced.csv": f"```csv\n{delimited(TABLE)}```\n".encode(),
    "remarks.jsonl": "\n// a remark\n".join(["", *map(json.dumps, RECORDS)]).encode(),
    "wrapped.jsonl": json.dumps({"version": 1, "data": RECORDS}).encode(),
    **{
        f"{way}.json": pandas.DataFrame(RECORDS).to_json(orient=way).encode()
        for way in ("columns", "split", "index")
    },
    "book.csv": workbook([["About"]], TITLED),
}


@pytest.fixture
def read(tmp_path):
    bank = Bank(tmp_path / "bank")

    def import_file(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        data = bank.import_dataset(
            "d", tmp_path / name, **{"input": "text", "expected": "team"} | options
        )
        return [(item.input, item.expected, item.extra) for item in data]

    return import_file


@pytest.mark.parametrize("name", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, name):
    assert read(SAVED[name], name) == ITEMS


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("我的信用卡丢了，请帮我挂失并且补办一张新的", "gb18030"),
        ("クレジットカードを紛失しました。再発行をお願いします", "cp932"),
        ("Я потерял свою карту, помогите её заблокировать", "cp1251"),
        ("Zgubiłem kartę, proszę ją zablokować", "cp1250"),
        ("Kartımı kaybettim, lütfen işlemleri durdurun", "cp1254"),
        ("Größe", "cp1252"),
        ("¿Dónde está mi tarjeta? 5 € – “hoy”", "cp1252"),
    ],
)
def test_a_table_in_a_national_encoding_is_recognised(read, text, encoding):
    content = delimited([["text", "team"], [text, "x"]]).encode(encoding)
    with pytest.warns(OxyWarning, match="which is a guess"):
        assert read(content)[0][0] == text


@pytest.mark.filterwarnings("ignore:A file was read as")
def test_a_few_rows_in_another_script_decide_the_encoding_of_an_english_table(read):
    rows = [["text", "team"], *[["I have lost my card again", "x"]] * 500, ["Я потерял карту", "x"]]
    assert read(delimited(rows).encode("cp1251"))[-1][0] == "Я потерял карту"


@pytest.mark.filterwarnings("error::oxynb.OxyWarning")
@pytest.mark.parametrize(
    ("saved", "given"),
    [("utf-8", None), ("utf-16", None), ("cp1253", "cp1253"), ("utf-8-sig", "cp1252")],
)
def test_an_encoding_that_is_known_is_no_guess(read, saved, given):
    assert read("text,team\nκάρτα,x".encode(saved), encoding=given)[0][0] == "κάρτα"


def test_files_typed_by_hand(read):
    assert read('text, team\nhi, cards\n"a, b", loans') == [
        ("hi", "cards", {}),
        ("a, b", "loans", {}),
    ]
    assert read('text\tteam\n"Hi" she said\tx')[0][0] == '"Hi" she said'
    assert read("text\nWell, hello\n", expected=None) == [("Well, hello", None, {})]
    with pytest.warns(OxyWarning, match="1 of the rows had nothing under text"):
        assert read("text,team\n,x\nshort") == [("short", None, {})]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "Title\nTxt;Team;id\na;b;c",
            "no column 'text'. The columns found: 'Txt', 'Team', 'id'. Did you mean 'Txt'",
        ),
        ('[{"q": 1, "team": 2}]', "The columns found: 'q', 'team'"),
        ("text,team,TEXT\na,b,c", "2 columns 'text'"),
        ("text,team\na,b\nWell, hello,x", "Line 3 has 3 cells, and the header has 2"),
        ('text,team\n"open,b\nc,d', "quote that opens on line 2"),
        ('{"text": "a", "team": "b"}\n{"text": ', "broken on line 2"),
        ("text,team\n", "no row"),
        ("", "The columns found: none"),
        (workbook(TABLE, TABLE), "Choose with sheet="),
        (b"PK\x03\x04junk", "damaged"),
        (b"\xd0\xcf\x11\xe0junk", "Save it as .xlsx"),
        (bytes(range(256)) * 9, "not text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_ambiguous_file_or_a_missing_column_is_explained(read, content, message):
    with pytest.raises(OxyError, match=message):
        read(content)


def formatted(*cells, merge=None):
    sheet = (book := openpyxl.Workbook()).active
    sheet.append(["text", "team"])
    for value, format in cells:
        sheet.append(["q", value])
        sheet.cell(sheet.max_row, 2).number_format = format
    if merge:
        sheet.merge_cells(merge)
    book.save(out := io.BytesIO())
    return out.getvalue()


@pytest.mark.filterwarnings("error")
def test_a_spreadsheet_s_cell_is_the_value_that_it_shows(read):
    shown = {
        (0.07, "0%"): "7%",
        (0.125, "0.00%"): "12.50%",
        (21340001, "00000\\-0000"): "02134-0001",
        (7, '"No. "000'): "No. 007",
        (-1200.5, '#,##0.00 "€";[Red]-#,##0.00'): "-1200.5",
        (datetime.date(2027, 3, 1), "d/m/yy"): "2027-03-01",
        (datetime.time(9, 30), "h:mm"): "09:30",
        (datetime.timedelta(hours=26), "[h]:mm:ss"): "26:00:00",
        ("cards", "General"): "cards",
        (None, "General"): "cards",
    }
    assert [team for _, team, _ in read(formatted(*shown, merge="B10:B11"))] == [*shown.values()]


@pytest.mark.parametrize(
    ("cell", "warning"),
    [(("=1+1", "0"), "no stored value"), (("#N/A", "0"), "Errors"), ((3.14159, "0.00"), "digits")],
)
def test_a_cell_that_cannot_be_read_as_it_shows_is_named(read, cell, warning):
    with pytest.warns(OxyWarning, match=f"{warning}.*: B2"):
        read(formatted(cell))


def test_a_file_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(100_000_001)
    monkeypatch.setattr("pathlib.Path.open", None)
    with pytest.raises(OxyError, match="limit of 100 MB"):
        Bank(tmp_path).import_dataset("d", tmp_path / "huge.csv")


def test_versions_are_frozen_and_the_same_table_makes_no_new_one(bank, open_bank):
    first = bank.import_dataset("d", RECORDS, input="text", expected="team")
    again = bank.import_dataset("d", pandas.DataFrame(RECORDS), input="text", expected="team")
    frame = pandas.DataFrame({"a": [1, None], "b": ["x\0", "y"], "expected": [True, 2.5]})
    second = bank.import_dataset("d", frame, input=["a", "b"])
    assert [data.version for data in (first, again, second)] == [1, 1, 2]
    assert [(i.input, i.expected) for i in open_bank().dataset("d")] == [
        ({"a": "1", "b": "x\0"}, "true"),
        ({"a": None, "b": "y"}, "2.5"),
    ]
    assert bank.dataset("d", 1) == bank.dataset("d@1") == first
    assert "<img" not in bank.import_dataset("x", [{"input": "<img src=x>"}])._repr_html_()
    for name, message in (("d@3", "versions 1 to 2"), ("dd", "Did you mean 'd'")):
        with pytest.raises(OxyError, match=message):
            bank.dataset(name)


def test_a_split_is_seeded_and_puts_no_input_on_both_sides(bank):
    forms = ("Question {}?", "question  {}", "QUESTION {}")
    data = bank.import_dataset(
        "d", [{"input": form.format(n)} for n in range(100) for form in forms]
    )
    parts = data.split(0.6, 0.2, seed=1)
    numbers = [{item.input.strip("?").split()[1] for item in part} for part in parts]
    assert [len(part) for part in parts] == [180, 60, 60]
    assert [len(each) for each in numbers] == [60, 20, 20]
    assert parts == data.split(0.6, 0.2, 0.2, seed=1) != data.split(0.6, 0.2, seed=2)
    assert data.sample(50)[:10] == data.sample(10) != data[:10]
    with pytest.raises(OxyError, match="more than 1"):
        data.split(0.8, 0.3)


def test_approved_samples_form_a_dataset(bank):
    mas = MAS(Tool(echo), bank=bank)
    with pytest.raises(OxyError, match="No approved sample"):
        bank.make_dataset("d")
    for text, said in [("a", {"score": 1}), ("b", {"correction": "b!"}), ("c", {"score": 0})]:
        bank.annotate(mas.run("echo", text), label=f"about {text}", **said)
    assert {i.input["text"]: i.expected for i in bank.make_dataset("d")} == {"a": "A", "b": "b!"}
    assert sorted(i.expected for i in bank.make_dataset("d", expected="label"))[2] == "about c"
