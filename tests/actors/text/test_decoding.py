import random
import struct
from pathlib import Path

import pytest

from reprise.actors.text.encodings import decode

PROSE = [
    ("cp1252", "café\n"),
    ("cp1252", "é"),
    ("cp1252", "total = price * count\n" * 3000 + "# René\n"),
    ("cp1252", "“hi” – 5 €\n"),
    ("cp1252", "Größe für Äpfel, ação\n"),
    ("cp1252", "Le café est très bon à Noël, où êtes-vous allés cet été ?\n" * 5),
    ("cp1250", "Příliš žluťoučký kůň úpěl ďábelské ódy.\n"),
    ("cp1250", "Zażółć gęślą jaźń, powiedział człowiek.\n"),
    ("cp1251", "# Привет, мир\nx = 1\n"),
    ("koi8-r", "Это простой текст на русском.\n"),
    ("cp1253", "Καλημέρα κόσμε\n"),
    ("cp932", "# こんにちは世界\nx = 1\n"),
    ("cp932", "テストのファイルを表示する。\n"),
    ("euc-jp", "これは日本語の文章です。\n"),
    ("gbk", "# 你好，世界\nx = 1\n"),
    ("big5", "這是一個中文的測試檔案。\n"),
    ("cp949", "안녕하세요 세계\n"),
    ("utf-8", "\x1b[1m😀\u2028\n"),
    ("utf-8", ""),
    ("utf-8", "\x1b[32mok\x1b[0m\n"),
    ("utf-8", "%PDF-1.4 is how such a file begins.\n"),
    ("utf-8", "A stray NUL\0\nin some text.\n"),
    ("utf-8-sig", "é\r\n"),
    ("utf-16", "é😀\r\n"),
    ("utf-32", "é😀\r\n"),
    ("utf-16-le", "a = 1"),
    ("utf-16-be", "Привет, мир\r\n"),
    ("utf-16-le", "これは日本語の文章です。\n"),
]


@pytest.mark.parametrize(("encoding", "text"), PROSE, ids=[encoding for encoding, _ in PROSE])
def test_text_reads_as_it_was_written(encoding, text):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("encoding", "comment"),
    [
        ("cp1251", "Проверяем значение перед записью"),
        ("koi8-r", "Проверяем значение перед записью"),
        ("cp932", "設定ファイルを読み込みます"),
        ("gb18030", "读取配置文件并检查内容"),
        ("cp949", "설정 파일을 읽습니다"),
        ("cp1250", "Sprawdź wartość przed zapisem błędu"),
    ],
)
def test_one_comment_in_a_program_settles_its_code_page(encoding, comment):
    program = Path(random.__file__).read_text().encode("ascii", "ignore").decode()
    text = f"{program}# {comment}\n"
    assert decode(text.encode(encoding)) == text


def test_a_stray_byte_does_not_spoil_utf8():
    assert decode("né €".encode() + b"\xff") == "né €\ufffd"


@pytest.mark.parametrize(
    "data",
    [
        bytes(64),
        bytes(range(256)),
        b"hello\0world!",
        b"\x7fELF\2\1\1\0\0\0\0\0",
        random.Random(1).randbytes(4096),
        random.Random(2).randbytes(4096).replace(b"\0", b""),
        struct.pack("<41I", 0x950412DE, 0, *range(28, 67)) + b"Project-Id-Version: demo\n" * 12,
    ],
    ids=range(7),
)
def test_binary_is_not_text(data):
    assert decode(data) is None
