"""Files and frames of every accepted kind give the same table."""

import gzip
import zipfile
from datetime import timedelta

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

from mgm_bayes import InputError, limits
from mgm_bayes.pipeline import prepare
from mgm_bayes.table import encode_rows
from mgm_bayes.table.reading import read_table

ROW_COUNT = 40


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "town": rng.choice(["Köln", "Le Havre", "Paris, TX"], ROW_COUNT),
            "length": rng.normal(0, 9, ROW_COUNT).round(2),
            "steps": rng.integers(500, 20_000, ROW_COUNT),
            "smoker": rng.choice(["yes", "no"], ROW_COUNT),
            "retired": rng.random(ROW_COUNT) < 0.5,
        }
    )
    frame.loc[3, "length"] = np.nan
    frame.loc[5, "town"] = None
    return frame


def assert_tables_equal(actual, expected):
    assert [(c.name, c.family, c.levels) for c in actual.nodes] == [
        (c.name, c.family, c.levels) for c in expected.nodes
    ]
    np.testing.assert_allclose(actual.values, expected.values, atol=1e-9)
    for column, other in zip(actual.nodes, expected.nodes, strict=True):
        assert column.scale == pytest.approx(other.scale)


def write_text(tmp_path, text, name="table.csv"):
    (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return tmp_path / name


def to_csv(frame, **options):
    return frame.to_csv(index=False, **options)


def format_with_thousands(frame, mark):
    return frame.assign(steps=[f"{steps:,}".replace(",", mark) for steps in frame.steps])


def write_table(frame, sep):
    """As R writes it, here after a subset of the rows was taken."""
    named = frame.set_axis([str(row * row + 1) for row in range(len(frame))])
    return named.to_csv(sep=sep, index_label=False, quoting=2).replace('""', "NA")


def make_qualtrics_export(frame):
    questions = [f"Please, tell us:\n\nyour {name}?" for name in frame]
    imports = [f'{{"ImportId":"QID{column_index}"}}' for column_index in range(frame.shape[1])]
    return pd.concat([pd.DataFrame([questions, imports], columns=frame.columns), frame])


TEXT_VARIANTS = {
    "plain": to_csv,
    "windows": lambda f: "\ufeff" + to_csv(f, lineterminator="\r\n"),
    "tabs": lambda f: to_csv(f, sep="\t"),
    "bars": lambda f: to_csv(f, sep="|"),
    "quoted": lambda f: to_csv(f, quoting=1),
    "padded": lambda f: to_csv(f, sep=";").replace(";", " ; "),
    "markers": lambda f: to_csv(f, na_rep="NA"),
    "decimal commas": lambda f: to_csv(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: to_csv(f, decimal=","),
    "thousands commas": lambda f: to_csv(format_with_thousands(f, ",")),
    "thousands points": lambda f: to_csv(format_with_thousands(f, "."), sep=";", decimal=","),
    "currency": lambda f: to_csv(f.assign(steps="$" + format_with_thousands(f, ",").steps)),
    "title": lambda f: "Walking study, 2024\n\n" + to_csv(f, sep=";", decimal=","),
    "trailing separators": lambda f: to_csv(f).replace("\n", ",\n") + ",,,,,\n\n",
    "totals": lambda f: to_csv(f) + f"Summe,{f.length.sum()},{f.steps.sum()},,\n",
    "footnote": lambda f: to_csv(f) + "\nSource: own survey,,,,\n",
    "index": lambda f: f.to_csv(),
    "write.table": lambda f: write_table(f, sep=" "),
    "write.table with tabs": lambda f: write_table(f, sep="\t"),
    "write.table with decimal commas": lambda f: write_table(f, sep=" ").replace(".", ","),
    "write.table with trailing tabs": lambda f: write_table(f, sep="\t").replace("\n", "\t\n"),
    "write.table with a blank line": lambda f: write_table(f, sep="\t").replace("\n", "\n\n", 1),
    "no-break spaces": lambda f: to_csv(f).replace("Le Havre", "Le\u00a0Havre", 3),
    "Qualtrics": lambda f: make_qualtrics_export(f).to_csv(index=False),
    "Stata's missing codes": lambda f: to_csv(f, na_rep=".a"),
    "decomposed accents": lambda f: to_csv(f).replace("ö", "o\u0308", 3),
}


@pytest.mark.parametrize("variant", TEXT_VARIANTS)
def test_text_variants_give_the_same_table(variant, frame, tmp_path):
    assert_tables_equal(
        prepare(write_text(tmp_path, TEXT_VARIANTS[variant](frame))), prepare(frame)
    )


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv.gz", "t.csv.xz", "t.zip"])
def test_other_formats(name, frame, tmp_path):
    write = {"xlsx": frame.to_excel, "parquet": frame.to_parquet}
    write.get(name.split(".")[-1], frame.to_csv)(tmp_path / name, index=False)
    table = prepare(str(tmp_path / name))
    assert_tables_equal(table, prepare(frame))
    values, _, index = encode_rows(table, tmp_path / name)
    np.testing.assert_array_equal(values, table.values)
    assert index.tolist() == list(range(ROW_COUNT))


def test_the_sheet_that_was_read_is_named(frame, tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as workbook:
        frame.iloc[:20, 1:].to_excel(workbook, sheet_name="pilot", index=False)
        frame.to_excel(workbook, sheet_name="main", index=False, startrow=2, startcol=1)
    assert_tables_equal(table := prepare(path), prepare(frame))
    assert "'main'" in table.notes[0]
    assert len(prepare(path, read_options={"sheet_name": "pilot"}).values) == 20
    with pytest.raises(InputError, match="Did you mean 'pilot'"):
        prepare(path, read_options={"sheet_name": "pilto"})


def test_skipped_rows_are_reported(frame, tmp_path):
    lines = TEXT_VARIANTS["totals"](frame).splitlines()
    lines[10] = lines[10].rpartition(",")[0]
    path = write_text(tmp_path, "\n".join(["Title", *lines[:5], ",,,,", *lines[5:]]))
    notes = " ".join(prepare(path).notes)
    for place in ("from row 2;", "first row 7.", "first line 13,", "From row 44 on"):
        assert place in notes


def remove_decimal_points(frame):
    return format_with_thousands(frame, ",").drop(columns="length")


@pytest.mark.parametrize(
    ("spell", "cause", "remedy"),
    [
        (lambda f: to_csv(f).encode("cp1252"), "not UTF-8", {"encoding": "cp1252"}),
        (lambda f: to_csv(f).encode("utf-16"), "not UTF-8", {"encoding": "utf-16"}),
        (lambda f: to_csv(remove_decimal_points(f)), "decimals or thousands", {"thousands": ","}),
        (lambda f: to_csv(remove_decimal_points(f)), "decimals or thousands", {"decimal": ","}),
        (lambda f: to_csv(f.iloc[:, 1:], sep=":"), "no commas", {"sep": ":"}),
        (lambda f: to_csv(f[["length", "steps"]], header=False), "not names", {"header": None}),
        (lambda f: f.set_index("smoker").to_csv(index_label=False), "more cells", {"index_col": 0}),
        (lambda f: "a,b,b,c,c\n" + to_csv(f), "Two columns are named 'b'", {"skiprows": 1}),
    ],
)
def test_an_ambiguous_file_names_its_cause_and_the_remedy_works(
    spell, cause, remedy, frame, tmp_path
):
    path = write_text(tmp_path, spell(frame))
    with pytest.raises(InputError, match=cause) as error:
        prepare(path)
    assert next(iter(remedy)) in str(error.value)
    table = prepare(path, read_options=remedy)
    assert len(table.values) == ROW_COUNT
    assert not table.dropped_columns


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.parquet", "t.sav", "t.rds", "t.zip"])
@pytest.mark.parametrize("content", [b"", b"\n\n", b"PK\x03\x04\xff\x00"])
def test_corrupt_file_gives_a_one_line_error(name, content, tmp_path):
    with pytest.raises(InputError, match=name) as error:
        prepare(write_text(tmp_path, content, name))
    assert "\n" not in str(error.value)


def test_only_existing_local_files_are_read(frame, tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path, write_text(tmp_path, to_csv(frame)).as_uri()):
        with pytest.raises(InputError, match="There is no file"):
            prepare(path)


def test_duplicate_names_are_rejected_in_every_format(frame, tmp_path):
    duplicated = frame.rename(columns={"steps": "length"})
    duplicated.to_excel(tmp_path / "t.xlsx", index=False)
    for table in (duplicated, write_text(tmp_path, to_csv(duplicated)), tmp_path / "t.xlsx"):
        with pytest.raises(InputError, match="Two columns are named 'length'"):
            prepare(table)
    similar = frame.rename(columns={"steps": "length.1"})
    assert "length.1" in prepare(write_text(tmp_path, to_csv(similar))).names


def test_an_error_gives_the_row_as_a_spreadsheet_numbers_it(frame, tmp_path):
    frame = frame.astype({"steps": object})
    frame.loc[6, "steps"] = "1,5"
    with pytest.raises(InputError, match="'steps' holds '1,5' in row 8"):
        prepare(write_text(tmp_path, to_csv(frame, sep=";")))


def test_marker_like_levels_are_preserved(frame, tmp_path):
    frame["pain"] = np.resize(["None", "Mild", "Severe"], ROW_COUNT)
    frame["country"] = np.resize(["NA", "ZA", "BW", "ZW"], ROW_COUNT)
    levels = {c.name: c.levels for c in prepare(write_text(tmp_path, to_csv(frame))).nodes}
    assert levels["pain"] == ("None", "Mild", "Severe")
    assert levels["country"] == ("BW", "NA", "ZA", "ZW")


def test_a_marker_that_could_mean_zero_is_noted(frame, tmp_path):
    frame["children"] = np.resize(["None", "1", "2", "3"], ROW_COUNT)
    table = prepare(write_text(tmp_path, to_csv(frame)))
    assert np.isnan(table.values[:, -1]).sum() == ROW_COUNT / 4
    assert table.notes == ("In 'children', 'None' is taken as missing. If it means zero, write 0.",)


def test_separator_is_detected_despite_decimal_commas(frame, tmp_path):
    frame = pd.DataFrame({"mass, kg": frame.steps + 0.5, "length, cm": frame.length}).dropna()
    assert_tables_equal(
        prepare(write_text(tmp_path, to_csv(frame, sep=";", decimal=","))), prepare(frame)
    )


def test_nullable_and_polars_types(frame):
    grades = ["low", "middle", "high"]
    frame["grade"] = pd.Categorical(np.resize(grades, ROW_COUNT), grades, ordered=True)
    frame["retired"] = frame.retired.astype("boolean").mask(frame.index == 1)
    frame["steps"] = frame.steps.mask(frame.index == 2)
    expected = prepare(frame)
    assert expected.nodes[-1].family.name == "ordinal"
    assert expected.nodes[-1].levels == tuple(grades)
    assert np.isnan(expected.values).sum() == 4
    polars = pl.from_pandas(frame).with_columns(
        pl.col("grade").cast(pl.String).cast(pl.Enum(grades)),
        pl.col("town", "smoker").cast(pl.Categorical),
        pl.col("steps").cast(pl.Int32),
    )
    nullable = frame.convert_dtypes()
    for table in (
        polars,
        polars.lazy(),
        nullable,
        nullable.convert_dtypes(dtype_backend="pyarrow"),
    ):
        assert_tables_equal(prepare(table), expected)


def test_arrays(frame):
    numbers = frame[["length", "steps"]].to_numpy()
    table = prepare(numbers)
    assert table.names == (0, 1)
    np.testing.assert_array_equal(
        encode_rows(prepare(frame.iloc[:, 1:3]), numbers)[0], table.values
    )
    np.testing.assert_array_equal(prepare(frame.to_numpy()).values, prepare(frame).values)
    for invalid in (numbers[:, 0], numbers[None], frame.steps, None):
        with pytest.raises(InputError, match="2-D array"):
            prepare(invalid)


def test_limits_are_checked_before_allocation(frame, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="10,001 columns; the limit is 10,000"):
        prepare(np.broadcast_to(0.0, (10**9, limits.MAX_COLUMNS + 1)))
    with pytest.raises(InputError, match="cells; the limit"):
        prepare(np.broadcast_to(0.0, (10**9, 100)))
    frame.to_parquet(tmp_path / "t.parquet")
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    monkeypatch.delattr(pd, "read_csv")
    monkeypatch.delattr(pd, "read_parquet")
    for path in (write_text(tmp_path, to_csv(frame)), tmp_path / "t.parquet"):
        with pytest.raises(InputError, match="cells; the limit is 100"):
            prepare(path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n" + "1,2\n" * 9000, "cells; the limit is 10,000"),
        ("a,b\r" + "1,2\r" * 9000, "cells; the limit is 10,000"),
        ("1," * 9000, "1,000 characters in one row"),
        ("a,b\n" + "1,2\n" * 99 + "1," + "x" * 9000, "1,000 characters in one row"),
        ('a,b\n1,"' + "line\n" * 900 + '"\n', "1,000 characters in one row"),
        ("a,b\n" + f"1,{'x' * 500}\n" * 300, "100,000 bytes"),
    ],
    ids=["rows", "old Mac rows", "long line", "long cell", "long cell of lines", "bytes"],
)
@pytest.mark.parametrize("name", ["t.csv.gz", "t.zip"])
def test_compressed_text_past_a_limit_is_not_parsed(text, cause, name, tmp_path, monkeypatch):
    write_text(tmp_path, gzip.compress(text.encode()), "t.csv.gz")
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", text)
    for limit, value in {
        "MAX_CELLS": 10_000,
        "MAX_ROW_CHARACTERS": 1000,
        "MAX_TEXT_BYTES": 100_000,
    }.items():
        monkeypatch.setattr(limits, limit, value)
    monkeypatch.delattr(pd, "read_csv")
    with pytest.raises(InputError, match=cause):
        prepare(tmp_path / name)


def test_a_zip_must_hold_one_text_table(frame, tmp_path):
    def write_zip(*names):
        with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
            for name in names:
                archive.writestr(name, to_csv(frame))
        return tmp_path / "t.zip"

    assert_tables_equal(prepare(write_zip("data/t.csv", "__MACOSX/data/._t.csv")), prepare(frame))
    with pytest.raises(InputError, match="holds 2 files"):
        prepare(write_zip("a.csv", "b.csv"))
    with pytest.raises(InputError, match=r"holds t\.sav, which is not text"):
        prepare(write_zip("t.sav"))


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("column_index", [0, 1, 2])
@pytest.mark.parametrize(
    "unpaired_quotes",
    [{3: '"big', 70: 'small"'}, {60: '"big', 75: '"small'}, {5: '"', 6: '"'}, {79: '"a'}],
)
def test_unpaired_quotes_merge_no_rows(separator, column_index, unpaired_quotes, tmp_path):
    rows = [[str(row), str(row % 7)] for row in range(80)]
    remarks = [unpaired_quotes.get(row, "fine") for row in range(80)]
    lines = [["x", "y"], *rows]
    for line, remark in zip(lines, ["remark", *remarks], strict=True):
        line.insert(column_index, remark)
    result, notes = read_table(write_text(tmp_path, "\n".join(map(separator.join, lines))))
    assert result.remark.tolist() == remarks
    assert result.x.tolist() == list(range(80))
    assert f"first in line {min(unpaired_quotes) + 2}." in notes[0]


@pytest.mark.parametrize("order", [["x", "y", "text"], ["text", "x", "y"], ["x", "text", "y"]])
def test_line_breaks_in_quoted_cells_are_kept(order, tmp_path):
    texts = ["one\ntwo, three, four\nfive, six, seven", 'a "b"\n\nc', '5" nail', "a,b\nc"] * 3
    table = pd.DataFrame({"x": range(12), "y": np.arange(12) % 5, "text": texts})[order]
    result, notes = read_table(write_text(tmp_path, to_csv(table)))
    assert result.text.tolist() == texts
    assert notes == []


def test_unpaired_quote_in_the_header_or_before_a_short_row(tmp_path):
    below = "1\t3\ty\n" * 9 + '1\t3\ty"\n'
    assert read_table(write_text(tmp_path, '"a\tb\tc\n' + below))[0].shape == (10, 3)
    with pytest.raises(InputError, match="A quote in line 2 takes the rows below it"):
        read_table(write_text(tmp_path, 'a\tb\tc\n1\t2\t"x\n1\t2\n' + below))


def test_short_space_separated_row_is_rejected(tmp_path):
    path = write_text(tmp_path, "a b c\n" + "1 2 3\n" * 60 + "1  3\n")
    with pytest.raises(InputError, match="Line 62 has fewer cells"):
        read_table(path)


def test_a_biom_table_keeps_its_names(tmp_path):
    lineage = "k__Bacteria; p__Firmicutes; c__; o__; f__; g__; s__"
    rows = "".join(f"OTU{row}\t{row % 3}.0\t{row % 4}.0\t{lineage}\n" for row in range(9))
    text = "# Constructed from biom file\n#OTU ID\tS1\tS2\ttaxonomy\n" + rows
    result, _ = read_table(write_text(tmp_path, text, "otu.tsv"))
    assert list(result) == ["#OTU ID", "S1", "S2", "taxonomy"]
    assert result.iloc[-1].tolist() == ["OTU8", 2, 0, lineage]


def test_qualtrics_rows_are_counted_and_its_workbook_is_read(frame, tmp_path):
    result, notes = read_table(write_text(tmp_path, to_csv(make_qualtrics_export(frame))))
    assert result.index[0] == 4
    assert notes == ["The descriptions under the column names, to row 3, are unused."]
    export = make_qualtrics_export(frame).iloc[[0, *range(2, ROW_COUNT + 2)]]
    export.insert(0, "StartDate", ["Start Date", *["2024-01-01"] * ROW_COUNT])
    export.to_excel(tmp_path / "t.xlsx", index=False)
    assert_tables_equal(prepare(tmp_path / "t.xlsx"), prepare(frame))


def test_accents_in_a_file_are_composed(frame, tmp_path):
    frame = frame.rename(columns={"length": "La\u0308nge"})
    frame.to_parquet(tmp_path / "t.parquet")
    for path in (write_text(tmp_path, to_csv(frame)), tmp_path / "t.parquet"):
        assert "Länge" in prepare(path).names
    with pytest.raises(InputError, match="Two columns are named 'Länge'"):
        prepare(write_text(tmp_path, to_csv(frame.rename(columns={"steps": "Länge"}))))


def make_arrow_containers(table, tmp_path):
    """An Arrow table in every form that can hold a dictionary."""
    parquet.write_table(table, tmp_path / "t.parquet", row_group_size=7)
    return table, table.to_pandas(types_mapper=pd.ArrowDtype), tmp_path / "t.parquet"


@pytest.mark.parametrize("step", [1, -1])
def test_unordered_categories_ignore_the_order_of_the_rows(step, frame, tmp_path):
    frame["dose"] = np.resize(["10 mg", "5 mg"], ROW_COUNT)
    frame = frame[::step]
    names = ["town", "smoker", "dose"]
    table = pa.table(
        {x: pa.array(frame[x]).dictionary_encode() if x in names else frame[x] for x in frame}
    )
    polars = pl.from_pandas(frame).cast(dict.fromkeys(names, pl.Categorical))
    polars.write_parquet(tmp_path / "polars.parquet")
    others = polars, tmp_path / "polars.parquet", frame.astype(dict.fromkeys(names, "category"))
    for form in (*make_arrow_containers(table, tmp_path), *others):
        assert_tables_equal(prepare(form), prepare(frame))


def test_declared_categories_keep_their_order(frame, tmp_path):
    grades = ["low", "middle", "high"]
    frame["grade"] = pd.Categorical(np.repeat(["high", "low", "middle"], [9, 9, 22]), grades, True)
    plain = pa.Table.from_pandas(frame).replace_schema_metadata()
    polars = pl.from_pandas(frame).cast({"grade": pl.String}).cast({"grade": pl.Enum(grades)})
    polars.write_parquet(tmp_path / "polars.parquet")
    for form in (*make_arrow_containers(plain, tmp_path), tmp_path / "polars.parquet"):
        assert_tables_equal(prepare(form), prepare(frame))
    frame["arm"] = pd.Categorical(np.resize(["a", "b"], ROW_COUNT), ["b", "a"])
    frame["site"] = pd.Categorical(np.resize([7, 3, 5], ROW_COUNT))
    for form in make_arrow_containers(pa.Table.from_pandas(frame), tmp_path)[::2]:
        assert_tables_equal(prepare(form), prepare(frame))


def test_polars_wide_integers(frame):
    wide = pl.from_pandas(frame).cast({"steps": pl.Int128})
    assert_tables_equal(prepare(wide), prepare(frame))


def make_workbook(rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    return workbook


def read_workbook(workbook, tmp_path, **options):
    workbook.save(tmp_path / "t.xlsx")
    return read_table(tmp_path / "t.xlsx", options)


def test_merged_cells_hold_their_value(tmp_path):
    rows = [[None, "ab"[row // 4], row, row % 3, 5 - row] for row in range(8)]
    workbook = make_workbook(
        [[], [None, "Title"], [None, "site", "x", "y", "z"], *rows, [None, "A note"]]
    )
    for cells in ("B2:E2", "B4:B7", "B8:B11", "D5:E5", "B12:E13"):
        workbook.active.merge_cells(cells)
    result, _ = read_workbook(workbook, tmp_path)
    assert result.site[:8].tolist() == list("aaaabbbb")
    assert result.loc[5].tolist() == ["a", 1, 1, 1]
    assert len(result) == 8
    subset, _ = read_workbook(workbook, tmp_path, skiprows=2, usecols="B:C, E", nrows=3)
    assert subset.to_dict("list") == {"site": ["a"] * 3, "x": [0, 1, 2], "z": [5, 1, 3]}


def test_merged_cells_in_opendocument(tmp_path):
    def format_cell(text, span=""):
        start = f'<table:table-cell office:value-type="string"{span}>'
        return f"{start}<text:p>{text}</text:p></table:table-cell>"

    rows = [
        format_cell("site") + format_cell("x"),
        format_cell("a", ' table:number-rows-spanned="2"') + format_cell(1),
        "<table:covered-table-cell/>" + format_cell(2),
        format_cell("b") + format_cell(3),
    ]
    urn = "urn:oasis:names:tc:opendocument:xmlns"
    spaces = " ".join(f'xmlns:{name}="{urn}:{name}:1.0"' for name in ("office", "table", "text"))
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="s">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert read_table(tmp_path / "t.ods")[0].site.tolist() == ["a", "a", "b"]


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    workbook = make_workbook([["a", "b"], [1, 2]])
    lookup = workbook.create_sheet("lookup")
    for row in [["key", "value"], *[[3, 4]] * 9]:
        lookup.append(row)
    lookup.sheet_state = "hidden"
    assert list(read_workbook(workbook, tmp_path)[0]) == ["a", "b"]
    assert list(read_workbook(workbook, tmp_path, sheet_name="lookup")[0]) == ["key", "value"]


def test_durations_count_as_seconds(tmp_path):
    spans = [timedelta(minutes=5), timedelta(hours=30), None]
    table = pd.DataFrame({"x": [1, 2, 3], "wait": spans})
    from_workbook, _ = read_workbook(make_workbook([["x", "wait"], *enumerate(spans)]), tmp_path)
    for result in (from_workbook, read_table(write_text(tmp_path, to_csv(table)))[0]):
        np.testing.assert_array_equal(result.wait, [300, 108_000, np.nan])


def test_outlying_cell_below_a_sheet_is_ignored(tmp_path, monkeypatch):
    workbook = make_workbook([["a", "b"], [1, 2], [3, 4]])
    workbook.active["Z5000"] = "x"
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    result, notes = read_workbook(workbook, tmp_path)
    assert result.to_dict("list") == {"a": [1, 3], "b": [2, 4]}
    assert notes == ["Stray cells far below the table are unused, first in row 5000."]
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 1000)
    with pytest.raises(InputError, match="1,000 bytes once unpacked"):
        read_workbook(workbook, tmp_path)
