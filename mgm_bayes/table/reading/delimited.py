"""Read delimited text, which may be compressed, after validating its size and quoting."""

import contextlib
import csv
import io
import lzma
import re
import statistics
import warnings
import zipfile
from array import array
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice, pairwise, takewhile
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from mgm_bayes import limits
from mgm_bayes.errors import InputError
from mgm_bayes.table.reading import layout, missing_values, number_format, tokens

SEPARATORS = ",;\t|"
_UNUSED_MARK = "\x1f"
_QUOTING = {"quoting", "quotechar", "escapechar", "comment"}
"""Read options that specify the quoting, and so disable the repair of unpaired quotes."""

Opener = Callable[[], IO[bytes]]


def read_delimited(path: Path, options: dict[str, Any], notes: list[str]) -> pd.DataFrame:
    options.pop("compression", None)  # the suffix determines it
    open_source: Opener = partial(_open_binary, path)
    encoding = options.get("encoding", "utf-8-sig")
    first_lines = list(_take_lines(_iterate_lines(open_source, encoding), layout.HEAD_ROW_COUNT))
    if any("\0" in line for line in first_lines):  # the sign of UTF-16 read as UTF-8
        raise UnicodeError
    requested_separator = options.pop("delimiter", None) or options.pop("sep", None)
    separator = requested_separator or _detect_separator(first_lines, path)
    is_single_character = len(separator) == 1
    reads_all_rows = "nrows" not in options
    if reads_all_rows:
        _validate_file_size(open_source, _estimate_column_count(first_lines, separator, options))
    widths = np.zeros((0, 2), int)
    if is_single_character:
        max_line_count = None if reads_all_rows else layout.HEAD_ROW_COUNT + 2 * options["nrows"]
        repair_quotes = not options.keys() & _QUOTING
        lines = islice(_iterate_lines(open_source, encoding), max_line_count)
        widths, repaired_lines = _scan_rows(lines, separator, repair_quotes)
        if repaired_lines:
            line_number = min(repaired_lines) + 1
            notes.append(f"Unpaired quotes were read as text, first in line {line_number}.")
            lines = islice(_iterate_lines(open_source, encoding), max_line_count)
            text = "".join(repaired_lines.get(index, line) for index, line in enumerate(lines))
            open_source = partial(io.BytesIO, text.encode(encoding))
    head_rows = _read_head_rows(_iterate_lines(open_source, encoding), separator)
    header_index = layout.find_header_index(head_rows, options, notes)
    skipped_rows = layout.find_skipped_rows(head_rows, header_index, options, notes)
    if not options.keys() & {"nrows", "usecols"}:
        limits.validate_shape(len(widths) - header_index - 1, len(head_rows[header_index]))
        _report_short_rows(widths[header_index:], separator, notes)
    is_layout_specified = options.keys() & {"index_col", *layout.HEADER_OPTIONS}
    if not is_layout_specified and _has_row_names(head_rows[header_index:]):
        notes.append("The header is one cell short, so each row's first cell was read as its name.")
        options["index_col"] = 0
        # pandas sees row names only if the line under the header has one.
        skipped_rows += takewhile(
            lambda index: not any(head_rows[index]), range(header_index + 1, len(head_rows))
        )
    rows = _split_rows(_iterate_lines(open_source, encoding), separator)
    decimal, code_list_indices = number_format.detect_decimal_mark(head_rows, rows, options, notes)
    defaults = {
        "sep": separator,
        "skiprows": skipped_rows,
        # With code lists, pandas parses only integers, and `clean_frame` converts the rest.
        "decimal": _UNUSED_MARK if decimal == "," and code_list_indices else decimal or ".",
        "index_col": False,
        "skipinitialspace": True,
        "skip_blank_lines": bool(options.keys() & layout.HEADER_OPTIONS),
        "keep_default_na": False,
    }
    if is_single_character and not options.keys() & {"engine", "skipfooter"}:
        defaults["low_memory"] = False  # or a column's type could differ from chunk to chunk
    frame = _parse_csv(open_source, defaults | options)
    return layout.clean_frame(
        frame, head_rows, len(skipped_rows), decimal, bool(code_list_indices), options, notes
    )


def get_uncompressed_name(path: Path) -> str:
    """Return the name of a zip's only member, or the file name without a compression suffix."""
    if path.suffix.lower() != ".zip":
        return path.stem if path.suffix.lower() in (".gz", ".bz2", ".xz") else path.name
    with zipfile.ZipFile(path) as archive:
        # macOS adds hidden files of its own.
        names = [name for name in archive.namelist() if not re.search(r"(^|/)(\.|$)", name)]
    if len(names) != 1:
        raise InputError(f"{path.name} holds {len(names)} files. Unpack it, and give the table.")
    return names[0]


def _open_binary(path: Path) -> IO[bytes]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            return archive.open(get_uncompressed_name(path))
    if path.suffix.lower() == ".xz":
        return lzma.open(path)
    codecs = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
    if (codec := codecs.get(path.suffix.lower())) is None:
        return path.open("rb")
    import pyarrow

    return io.BufferedReader(pyarrow.input_stream(path, codec))


def _iterate_lines(open_source: Opener, encoding: str) -> Iterator[str]:
    with io.TextIOWrapper(open_source(), encoding, newline="") as text:
        while line := text.readline(limits.MAX_ROW_CHARACTERS + 1):
            if len(line) > limits.MAX_ROW_CHARACTERS:
                _validate_row_length(len(line))
            yield line


def _validate_row_length(length: int) -> None:
    limits.validate_size(length, limits.MAX_ROW_CHARACTERS, "characters in one row")


def _take_lines(lines: Iterator[str], max_count: int | None = None) -> Iterator[str]:
    """Yield up to `max_count` lines, stopping after `MAX_ROW_CHARACTERS` characters."""
    length = 0
    for line in islice(lines, max_count):
        yield line
        if (length := length + len(line)) > limits.MAX_ROW_CHARACTERS:
            return


def _detect_separator(lines: list[str], path: Path) -> str:
    """Detect the separator in `lines`, ignoring title lines and quoted text."""
    # A quote that starts the file and is not closed in its line may be unpaired.
    quoted_pattern = r'"[^"\r\n]*"' if lines and re.fullmatch(r'"[^"]*', lines[0]) else r'"[^"]*"'
    unquoted_lines = re.sub(quoted_pattern, "x", "".join(lines)).splitlines()
    separator_counts = [sum(map(line.count, SEPARATORS)) for line in unquoted_lines]
    word_counts = [len(line.split()) for line in unquoted_lines if line.strip()]
    has_equal_word_counts = (
        len(set(word_counts[1:])) == 1
        and word_counts[0] > 1
        and word_counts[1] - word_counts[0] in (0, 1)
    )
    # R quotes its names, and may write decimal commas below them.
    if has_equal_word_counts and (
        not any(separator_counts) or re.fullmatch("x( x)+", unquoted_lines[0])
    ):
        return " "
    if not any(separator_counts):
        raise InputError(
            f"{path.name} has no commas, semicolons or tabs between columns. Give its separator in "
            '`read_options`, such as {"sep": ":"}.'
        )
    median_count = statistics.median(filter(None, separator_counts))
    # A lineage's semicolons can outnumber the header's tabs.
    sample = [
        line
        for line, count in zip(unquoted_lines, separator_counts, strict=True)
        if 3 * count > median_count or "\t" in line
    ]
    # On a tie the sniffer would choose the comma, which also occurs in names and numbers.
    preferred_separators = "".join(
        separator for separator in SEPARATORS if separator != "," and separator in sample[0]
    )
    try:
        return (
            csv.Sniffer().sniff("\n".join(sample).replace("'", ""), preferred_separators).delimiter
        )
    except csv.Error:  # commas, or rows of uneven length
        return max(SEPARATORS, key=sample[0].count)


def _estimate_column_count(lines: list[str], separator: str, options: dict[str, Any]) -> int:
    if "usecols" in options:
        return np.size(options["usecols"])
    rows = _read_head_rows(iter(lines), separator)
    return statistics.median_high([len(row) for row in rows if row] or [1])


def _validate_file_size(open_source: Opener, column_count: int) -> None:
    """Count lines block by block, so that a file that decompresses past a limit fails early."""
    line_count = byte_count = 0
    with open_source() as stream:
        while block := stream.read(limits.MAX_ROW_CHARACTERS + 1):
            newline_count = block.count(b"\n") or block.count(b"\r")
            _validate_row_length(0 if newline_count else len(block))
            line_count, byte_count = line_count + newline_count, byte_count + len(block)
            limits.validate_shape(
                line_count - layout.HEAD_ROW_COUNT, column_count
            )  # some may be titles
            limits.validate_size(byte_count, limits.MAX_TEXT_BYTES, "bytes of text")


def _scan_rows(
    lines: Iterator[str], separator: str, repair_quotes: bool
) -> tuple[np.ndarray, dict[int, str]]:
    """Return each row's (line number, field count), and the repaired lines by index.

    A quote that opens a field and is not closed on its line is unpaired if that line and the next
    are complete rows without it. Otherwise the field contains line breaks. Unpaired quotes are
    escaped if `repair_quotes` is true.
    """
    escaped_separator = re.escape(separator)
    start = rf'(?:^|(?<={escaped_separator})) *"'
    closed_field = re.compile(start + r'(?:[^"]|"")*+"')
    open_field = re.compile(start + rf"[^{escaped_separator}\r\n]*")

    def count_row_fields(line: str) -> int:
        fields = closed_field.sub("x", line).split(separator)
        is_prose = f"{separator} " in line and not any(map(tokens.is_number_like, fields))
        return 0 if is_prose else len(fields)

    rows = array("i")
    repaired_lines = {}
    is_in_quotes, field_count = False, 1
    previous_width = start_index = length = quoted_row_count = 0
    for line_index, (line, next_line) in enumerate(pairwise(chain(lines, [""]))):
        if not (is_in_quotes or '"' in line or separator == " " or line.isspace()):  # most lines
            rows.extend((line_index + 1, previous_width := line.count(separator) + 1))
            continue
        if is_in_quotes:
            _validate_row_length(length := length + len(line))
            quoted_row_count += count_row_fields(line) == previous_width > 1
            if quoted_row_count == 3:
                raise InputError(
                    f"A quote in line {start_index + 1} takes the rows below it into one cell. "
                    'Remove it, or give `read_options` {"quoting": 0} if that is meant.'
                )
            line = '"' + line
        else:
            field_count, start_index, length, quoted_row_count = 1, line_index, len(line), 0
        parts = line.split('"')
        unquoted, open_quote = "x".join(parts[::2]), None
        if repair_quotes and (is_in_quotes or len(parts) % 2 == 0):
            unquoted = closed_field.sub(lambda field: "x" * len(field[0]), line)
            open_quote = open_field.search(unquoted)
        if open_quote and not is_in_quotes and (width := count_row_fields(line)) > 1:
            is_complete_row = width == previous_width or (
                width > previous_width and '"' not in next_line
            )
            if is_complete_row and (not next_line or count_row_fields(next_line) == width):
                field = open_quote[0].strip().replace('"', '""')
                repaired_lines[line_index] = (
                    f'{line[: open_quote.start()]}"{field}"{line[open_quote.end() :]}'
                )
                open_quote = None
        unquoted = unquoted[: open_quote.start() if open_quote else None]
        field_count += len(
            re.findall(r"\S +(?=\S)" if separator == " " else escaped_separator, unquoted)
        )
        if not (is_in_quotes := open_quote is not None):
            previous_width = field_count if line.strip() else previous_width
            rows.extend((start_index + 1, field_count if line.strip() else 0))
    return np.asarray(rows).reshape(-1, 2), repaired_lines


def _read_head_rows(lines: Iterator[str], separator: str) -> list[list[str]]:
    return list(islice(_split_rows(_take_lines(lines), separator), layout.HEAD_ROW_COUNT))


def _split_rows(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    if len(separator) > 1:
        yield from map(str.split, lines)
        return
    with contextlib.suppress(csv.Error):  # a cell too long for this reader, but not for pandas
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            yield [cell.strip() for cell in row]


def _report_short_rows(widths: np.ndarray, separator: str, notes: list[str]) -> None:
    line_numbers, field_counts = widths.T
    if not len(short_lines := line_numbers[(field_counts > 0) & (field_counts < field_counts[:1])]):
        return
    if separator == " ":
        raise InputError(
            f"Line {short_lines[0]} has fewer cells than the header, and spaces do not show "
            "which are missing. Write NA in them."
        )
    notes.append(
        f"{len(short_lines):,} of the file's lines, first line {short_lines[0]}, have fewer "
        "cells than the header. Their last columns are taken as missing."
    )


def _has_row_names(head_rows: list[list[str]]) -> bool:
    """Return whether rows start with unique names that have no header field, as R writes them."""
    header, *rows = filter(any, head_rows)
    trailing_separators = bool(header[-1]) and not any(row[-1] for row in rows)
    if {len(row) for row in rows} != {len(header) + 1} or trailing_separators:
        return False
    names = [row[0] for row in rows]
    return len(set(names)) == len(names) and not (tokens.to_numbers(names) % 1 > 0).all()


def _parse_csv(open_source: Opener, options: dict[str, Any]) -> pd.DataFrame:
    """Parse with pandas, keeping missing-value markers in text columns, as they may be levels."""

    def read_source(options: dict[str, Any]) -> pd.DataFrame:
        with open_source() as stream:
            return pd.read_csv(stream, **options)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.ParserWarning)
        warnings.filterwarnings("error", "Length of header", pd.errors.ParserWarning)
        frame = read_source({"na_values": missing_values.MARKERS} | options)
        text_names = [name for name, dtype in frame.dtypes.items() if dtype.kind == "O"]
        if "na_values" not in options and frame[text_names].isna().any(axis=None):
            column_selection = {"usecols": text_names} if options["index_col"] is False else {}
            verbatim = read_source(options | column_selection | {"na_values": [""]})
            label_names = [
                name for name in text_names if not frame[name].dropna().isin([True, False]).all()
            ]
            frame[label_names] = verbatim[label_names]
    return frame
