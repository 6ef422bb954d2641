import pytest

from reprise.actors.local.header import GgufHeader, read_header
from reprise.actors.local.sources import RemoteFile, Repository, gguf_files, interpret
from reprise.actors.runtime.errors import Refused
from tests.actors.local.stand_ins import gguf_bytes


@pytest.mark.parametrize(
    ("name", "repository"),
    [
        ("maker/Model-1.5B", Repository("maker/Model-1.5B")),
        ("maker/model:q8_0", Repository("maker/model", "Q8_0")),
        ("hf.co/maker/model:UD-Q4_K_XL", Repository("maker/model", "UD-Q4_K_XL")),
        ("https://huggingface.co/maker/model", Repository("maker/model")),
    ],
)
def test_a_repository_is_named_as_other_tools_name_it(name, repository, tmp_path):
    assert interpret(name, [str(tmp_path)]) == repository


def test_a_file_is_looked_for_in_each_folder_and_outranks_a_repository(tmp_path):
    (tmp_path / "second/maker").mkdir(parents=True)
    (tmp_path / "second/maker/model").touch()
    folders = [str(tmp_path / "first"), str(tmp_path / "second")]
    assert interpret("maker/model", folders) == tmp_path / "second/maker/model"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("models/small.gguf", "there is no model file models/small.gguf"),
        ("../maker/model", "there is no model file"),
        (".", "is a folder"),
        ("gpt-5", "neither a GGUF file nor a repository"),
        ("maker/model/../../etc", "neither a GGUF file nor a repository"),
        ("nul\0", "neither a GGUF file nor a repository"),
    ],
)
def test_other_names_are_refused(name, message, tmp_path):
    with pytest.raises(Refused, match=message):
        interpret(name, [str(tmp_path)])


FILES = [
    RemoteFile("README.md", 1),
    RemoteFile("mmproj-F16.gguf", 1),
    RemoteFile("m-BF16.gguf", 8),
    RemoteFile("m-F16.gguf", 9),
    RemoteFile("m-IQ4_K_M.gguf", 2),
    RemoteFile("m.q4_k_m.gguf", 3),
    RemoteFile("Q8_0/m-Q8_0-00002-of-00002.gguf", 2),
    RemoteFile("Q8_0/m-Q8_0-00001-of-00002.gguf", 3),
]


@pytest.mark.parametrize(
    ("quantisation", "names"),
    [
        (None, ["m.q4_k_m.gguf"]),
        ("F16", ["m-F16.gguf"]),
        ("Q8_0", ["m-Q8_0-00001-of-00002.gguf", "m-Q8_0-00002-of-00002.gguf"]),
    ],
)
def test_a_quantisation_picks_the_files(quantisation, names):
    assert [file.name for file in gguf_files(Repository("a/b", quantisation), FILES)] == names


def test_a_missing_quantisation_lists_the_others():
    with pytest.raises(Refused, match=r"a/b has no Q4: try BF16, F16, IQ4_K_M, Q4_K_M, Q8_0$"):
        gguf_files(Repository("a/b", "Q4"), FILES)


def test_a_header_is_read_whole_or_refused(tmp_path):
    path, data = tmp_path / "m.gguf", gguf_bytes(window=2048, template="é")
    path.write_bytes(data)
    assert read_header(path) == GgufHeader(2048, "é")
    for length in range(len(data)):
        path.write_bytes(data[:length])
        with pytest.raises(Refused, match="not a GGUF file" if length < 4 else "cut short"):
            read_header(path)
