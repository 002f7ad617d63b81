"""Select a local file's reader by suffix, and convert its exceptions to `InputError`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from mgm_bayes.errors import InputError
from mgm_bayes.support.labels import normalize_unicode
from mgm_bayes.table.reading.arrow import read_parquet
from mgm_bayes.table.reading.delimited import get_uncompressed_name, read_delimited

type Reader = Callable[[Path, dict[str, Any], list[str]], pd.DataFrame]

_R_SUFFIXES = (".rds", ".rda", ".rdata")


def _import_reader(suffix: str) -> Reader | None:
    """Import a binary format's reader, and with it the format's library. Return None for text."""
    if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        from mgm_bayes.table.reading.workbooks import read_workbook

        return read_workbook
    if suffix in (".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt"):
        from mgm_bayes.table.reading.statistical import read_readstat

        return read_readstat
    if suffix in _R_SUFFIXES:
        from mgm_bayes.table.reading.r_tables import read_r_file

        return read_r_file
    return read_parquet if suffix in (".parquet", ".pq") else None


def read_file(path: Path, options: dict[str, Any], notes: list[str]) -> pd.DataFrame:
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}. Give the path of a local table.")
    reader = _import_reader(path.suffix.lower()) or read_delimited
    try:
        if path.stat().st_size == 0:
            raise InputError(f"{path.name} is empty. Export the table again.")
        member_name = get_uncompressed_name(path)
        if reader is read_delimited and _import_reader(Path(member_name).suffix.lower()):
            raise InputError(
                f"{path.name} holds {member_name}, which is not text. Unpack it first."
            )
        frame = reader(path.absolute(), options, notes)
        # `str` converts NumPy's strings, which R files give.
        return frame.rename(
            columns=lambda name: normalize_unicode(str(name)) if isinstance(name, str) else name
        )
    except InputError, ImportError:
        raise
    except MemoryError:
        raise InputError(
            f"{path.name} does not fit in memory. Keep fewer rows or columns."
        ) from None
    except UnicodeError:
        raise InputError(
            f"{path.name} is not {options.get('encoding', 'UTF-8')} text. Save it as CSV UTF-8, or "
            'give `read_options` such as {"encoding": "cp1252"} or {"encoding": "utf-16"}.'
        ) from None
    except pd.errors.ParserWarning:
        raise InputError(
            f"{path.name} has rows with more cells than its header has names. Name every column, "
            'or give `read_options` {"index_col": 0} if rows start with their names, or '
            '{"skiprows": N} if other lines come before the header.'
        ) from None
    except Exception as error:  # each library has its own exception types for a corrupt file
        cause = " ".join(str(error).split()).rstrip(".")
        remedy = "Repair the file, or give `read_options`."
        if path.suffix.lower() in _R_SUFFIXES:
            remedy = "In R, save the table alone, with `saveRDS(haven::zap_meta(table), file)`."
        raise InputError(f"Cannot read {path.name}: {cause:.200}. {remedy}") from error
