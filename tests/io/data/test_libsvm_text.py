import bz2
import gzip
import lzma

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from widemargin.io import read_libsvm, streams

CLEAN = b"1 1:0.5 3:-2\n-1 2:1e-3\n+1\n"
ROWS = [[0.5, 0, -2], [0, 1e-3, 0], [0, 0, 0]]


@pytest.fixture
def read(tmp_path):
    def read(content, name="data", **options):
        (tmp_path / name).write_bytes(content)
        X, y = read_libsvm(tmp_path / name, **options)
        return X.toarray().tolist(), y.tolist()

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        CLEAN.replace(b" ", b" \t ").rstrip(),
        b"# caf\xe9\n\n1 qid:3 1:0.5 3:-2 # 9:9\n  \n-1 qid:4 2:1e-3#x\n+1 qid:4\n\n",
        b"1 0:0.5 2:-2\n-1 1:1e-3\n+1\n",
        b"1.0 3:-2 1:.5\n-1 2:0.001 3:0\n1\n",
    ],
)
def test_every_spelling_gives_the_same_rows(read, content):
    assert read(content) == (ROWS, [1, -1, 1])


@pytest.mark.parametrize(("suffix", "packer"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_compressed_files_are_read_and_refused_when_cut_short(read, suffix, packer):
    packed = packer.compress(CLEAN)
    assert read(packed, f"data.{suffix}")[0] == ROWS
    with pytest.raises(ValueError, match="cut short"):
        read(packed[:-6], f"data.{suffix}")


def test_a_test_file_takes_the_training_width(read):
    assert read(CLEAN, n_features=2)[0] == [row[:2] for row in ROWS]
    assert read(CLEAN, n_features=4, first_index=0)[0] == [[0, *row] for row in ROWS]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"1 1:nan", "'1:nan' is not a finite number"),
        (b"1 1:1e999", "not a finite number"),
        (b"1 1:1_0", "not a finite number"),
        (b"1 1:0,5", "not a finite number"),
        (b"1 1:", "not a finite number"),
        (b"1 1:2:3", "not a finite number"),
        (b"1 4294967297:1", "index '4294967297' is past the largest"),
        (b"1 -1:1", "not index:value"),
        (b"1 7", "not index:value"),
        (b"1 2:1 2:3", "index 2 appears twice"),
        (b"1:1 2:2", "not with a label"),
        (b"1,2 1:1", "label '1,2'"),
        (b"nan 1:1", "label 'nan'"),
    ],
)
def test_errors_name_the_file_the_line_and_the_cause(read, row, cause):
    with pytest.raises(ValueError, match=f"data, line 5: .*{cause}"):
        read(CLEAN + b"\n" + row + b"\n1 1:1\n")


@pytest.mark.parametrize("content", [b"", b"\n# nothing\n"])
def test_an_empty_file_is_refused(read, content):
    with pytest.raises(ValueError, match="no rows"):
        read(content)


def test_rows_and_line_numbers_carry_across_chunks(read, monkeypatch):
    monkeypatch.setattr(streams, "_CHUNK", 16)
    assert read(CLEAN * 9)[0] == ROWS * 9
    with pytest.raises(ValueError, match="line 28"):
        read(CLEAN * 9 + b"1 x")


def test_size_limits(read, monkeypatch):
    monkeypatch.setattr(streams, "_CHUNK", 1000)
    monkeypatch.setattr(streams, "_LONGEST_LINE", 1000)
    monkeypatch.setattr(streams, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(streams, "machine_bytes", lambda: 40_000)
    with pytest.raises(ValueError, match="quarter of this machine's memory"):
        read(gzip.compress(CLEAN * 10_000), "data.gz")
    with pytest.raises(ValueError, match="has a line of over"):
        read(b"1" + b" 1:1" * 1000)


def test_agrees_with_scikit_learn(tmp_path, rng):
    X = sparse.random(200, 50, density=0.2, random_state=0) * 1e3
    dump_svmlight_file(X, rng.normal(size=200), str(tmp_path / "data"), zero_based=False)
    ours, theirs = read_libsvm(tmp_path / "data"), load_svmlight_file(tmp_path / "data")
    np.testing.assert_array_equal(ours[0].toarray(), theirs[0].toarray())
    np.testing.assert_array_equal(ours[1], theirs[1])


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.text("0123456789 :.-e#\nqid", max_size=30))
def test_any_text_is_read_as_written_or_refused_by_name(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzz"
    path.write_text(text)
    try:
        X, y = read_libsvm(path)
    except ValueError as error:
        refusal = str(error)
    else:
        rows = [row for line in text.split("\n") if (row := line.partition("#")[0].split())]
        assert y.tolist() == [float(row[0]) for row in rows]
        return X.check_format()
    assert refusal.startswith(str(path))
