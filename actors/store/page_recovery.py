"""Reading rows straight from a database file's pages, for when SQLite cannot reach them.

One bad page near the root of a table hides every row below it, though the leaves are whole. This
follows https://www.sqlite.org/fileformat2.html, and trusts nothing that it reads.
"""

import mmap
import struct
from collections.abc import Iterator
from pathlib import Path

Field = None | int | float | str | bytes

_PAGE_BYTES = 4096  # SQLite's default; the header that would say so may be what was lost
_TABLE_LEAF = 0x0D
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}


def rows(path: Path) -> Iterator[tuple[int, list[Field]]]:
    """The rowid and the fields of every row that can be read, from whatever table."""
    if path.stat().st_size < _PAGE_BYTES:
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for start in range(_PAGE_BYTES, len(data) - _PAGE_BYTES + 1, _PAGE_BYTES):
            page = data[start : start + _PAGE_BYTES]
            if page[0] != _TABLE_LEAF:
                continue
            cells = min(int.from_bytes(page[3:5]), (_PAGE_BYTES - 8) // 2)
            for cell in struct.unpack_from(f">{cells}H", page, 8):
                try:
                    rowid, payload = _cell(data, page, cell)
                    yield rowid, _fields(payload)
                except (IndexError, ValueError, struct.error):
                    continue


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for end in range(at, at + 8):
        value = value << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return value, end + 1
    return value << 8 | data[at + 8], at + 9


def _cell(data: mmap.mmap, page: bytes, at: int) -> tuple[int, bytes]:
    size, at = _varint(page, at)
    rowid, at = _varint(page, at)
    most, least = _PAGE_BYTES - 35, (_PAGE_BYTES - 12) * 32 // 255 - 23
    if size > len(data):
        raise ValueError("larger than the file")
    if size <= most:
        return rowid, page[at : at + size]
    local = least + (size - least) % (_PAGE_BYTES - 4)
    local = local if local <= most else least
    payload = bytearray(page[at : at + local])
    following = int.from_bytes(page[at + local : at + local + 4])
    while len(payload) < size:
        start = (following - 1) * _PAGE_BYTES
        if not 0 < start <= len(data) - _PAGE_BYTES:
            raise ValueError("the overflow chain is broken")
        following = int.from_bytes(data[start : start + 4])
        payload += data[start + 4 : start + _PAGE_BYTES]
    return rowid, bytes(payload[:size])


def _fields(payload: bytes) -> list[Field]:
    body, at = _varint(payload, 0)
    end, fields = body, list[Field]()
    while at < end:
        kind, at = _varint(payload, at)
        size = (kind - 12) // 2 if kind >= 12 else 8 if kind == 7 else _INTEGER_BYTES.get(kind, 0)
        raw, body = payload[body : body + size], body + size
        if kind >= 12:
            fields.append(raw.decode() if kind % 2 else raw)
        elif kind == 7:
            fields.append(struct.unpack(">d", raw)[0])
        elif kind in _INTEGER_BYTES:
            fields.append(int.from_bytes(raw, signed=True))
        else:
            fields.append({8: 0, 9: 1}.get(kind))
    if body != len(payload):
        raise ValueError("the fields do not fill the record")
    return fields
