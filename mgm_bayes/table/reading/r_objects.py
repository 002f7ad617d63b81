"""Parse an R file into rdata's object tree, and find the tables in it."""

import bz2
import gzip
import lzma
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from rdata.parser import DEFAULT_ALTREP_MAP, RData, RObject, RObjectType, parse_data
from rdata.parser._parser import BYTECODE_SPECIAL_SET, parse_r_object_info
from rdata.parser._xdr import ParserXDR

_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZ": bz2, b"\xfd7": lzma}
_NUMERIC_TYPES = {RObjectType.LGL, RObjectType.INT, RObjectType.REAL, RObjectType.CPLX}
_DATA_ATTRIBUTES = {
    *("class", "names", "row.names", "dim", "dimnames", "levels"),
    *("labels", "na_values", "na_range", "units"),
}
# Type codes of R's serialization format that rdata lacks or does not parse.
_WEAK_REFERENCE, _RAW, _ATTRIBUTED_LIST, _ATTRIBUTED_CALL = 23, 24, 239, 240
_PERSISTENT_OBJECT, _PACKAGE, _BASE_NAMESPACE, _UNBOUND_VALUE = 247, 248, 250, 252
_BYTECODE_TYPES = {kind.value for kind in BYTECODE_SPECIAL_SET}


class TableCandidate(NamedTuple):
    r_object: RObject
    cell_count: int
    in_model: bool
    """Whether it is a component of a classed list, such as the QR matrix of an `lm`."""


def _create_null() -> RObject:
    return RObject(parse_r_object_info(RObjectType.NILVALUE.value), None, None)


class _TolerantParser(ParserXDR):
    """Read as NULL the types that rdata cannot parse, as in models, ggplots and S7 objects."""

    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: Any = None
    ) -> RObject:
        references = [] if reference_list is None else reference_list
        if info_int in _BYTECODE_TYPES:
            info_int = _ATTRIBUTED_CALL if info_int == _ATTRIBUTED_LIST else info_int  # same layout
            return super().parse_R_object(references, bytecode_rep_list, info_int)
        start = self.file.tell()
        flags = int.from_bytes(self.file.read(4))
        type_code, has_attributes = flags & 0xFF, flags & 0x200
        if type_code == _RAW:
            self.parse_string(self.parse_int())
        elif type_code == _WEAK_REFERENCE:
            references.append(_create_null())
        elif type_code in (_PERSISTENT_OBJECT, _PACKAGE):
            self.parse_int()
            self._parse_vector_value(references)
            references.append(_create_null())
        elif type_code not in (_BASE_NAMESPACE, _UNBOUND_VALUE):
            self.file.seek(start)
            # Bytecode below an ordinary object has its own table of repeated expressions.
            return super().parse_R_object(references)
        if has_attributes:
            self.parse_R_object(references)
        return _create_null()


def parse_file(path: Path) -> RData:
    content = path.read_bytes()
    if decompressor := _DECOMPRESSORS.get(content[:2]):
        content = decompressor.decompress(content)
    constructors = defaultdict(lambda: lambda _: (_create_null().info, None), DEFAULT_ALTREP_MAP)
    constructors[b"wrap_list"] = constructors[b"wrap_real"]
    if not (header := re.match(rb"(RDX[23]\n)?X\n", content)):  # not R's default format, XDR
        return parse_data(content, altrep_constructor_dict=constructors)
    body = memoryview(content)[header.end() :]
    parser = _TolerantParser(body, expand_altrep=True, altrep_constructor_dict=constructors)
    parsed = parser.parse_all()
    parser.check_complete()
    return parsed


def find_tables(
    r_object: RObject, encoding: str, name: str = "", in_model: bool = False
) -> Iterator[tuple[str, TableCandidate]]:
    """Yield each data frame and numeric matrix, under the name that R would give it."""
    attributes, kind = dict(_iterate_pairlist(r_object.attributes, encoding)), r_object.info.type
    components: Any = ()
    if kind in _NUMERIC_TYPES and "dim" in attributes and len(attributes["dim"].value) == 2:
        yield name, TableCandidate(r_object, len(r_object.value), in_model)
    elif kind is RObjectType.LIST:
        components = _iterate_pairlist(r_object, encoding)
    elif kind is RObjectType.VEC and "names" in attributes:
        classes = _decode_strings(attributes.get("class"), encoding)
        if "data.frame" in classes:
            cell_count = len(r_object.value) * _count_rows(attributes["row.names"].value)
            yield name, TableCandidate(r_object, cell_count, in_model)
        else:
            in_model |= bool(classes)
            names = _decode_strings(attributes["names"], encoding)
            components = zip(names, r_object.value, strict=True)
    for key, component in components:
        yield from find_tables(component, encoding, f"{name}${key}".lstrip("$"), in_model)


def extract_data(r_object: RObject) -> RObject:
    """Copy the vectors and `_DATA_ATTRIBUTES`. Anything else, such as a function, becomes NULL."""
    kind, value = r_object.info.type, r_object.value
    if kind is RObjectType.VEC:
        value = [*map(extract_data, value)]
    elif kind is not RObjectType.STR and kind not in _NUMERIC_TYPES:
        return _create_null()
    attributes = _create_null()
    for name, cell in _iterate_cells(r_object.attributes, "utf-8"):
        if name in _DATA_ATTRIBUTES:
            attribute = extract_data(cell.value[0])
            if name == "labels" and attribute.info.type is RObjectType.STR:
                # rdata drops the names of a character vector, but keeps those of a list.
                attribute.info = replace(attribute.info, type=RObjectType.VEC)
            attributes = replace(cell, value=(attribute, attributes))
    is_empty = attributes.info.type is RObjectType.NILVALUE
    return replace(r_object, value=value, attributes=None if is_empty else attributes)


def _iterate_cells(cell: RObject | None, encoding: str) -> Iterator[tuple[str, RObject]]:
    """Yield the tag and the cell of each tagged element of a pairlist."""
    while cell is not None and cell.info.type is RObjectType.LIST:
        if cell.tag is not None:
            symbol = cell.tag.referenced_object or cell.tag
            yield symbol.value.value.decode(encoding, "replace"), cell
        cell = cell.value[1]


def _iterate_pairlist(pairlist: RObject | None, encoding: str) -> Iterator[tuple[str, RObject]]:
    return ((name, cell.value[0]) for name, cell in _iterate_cells(pairlist, encoding))


def _decode_strings(vector: RObject | None, encoding: str) -> list[str]:
    strings = () if vector is None else vector.value
    return [(string.value or b"").decode(encoding, "replace") for string in strings]


def _count_rows(row_names: Any) -> int:
    """R stores default row names as NA followed by the row count, with either sign."""
    is_compact = len(row_names) == 2 and hasattr(row_names, "mask")
    return abs(int(row_names[1])) if is_compact else len(row_names)
