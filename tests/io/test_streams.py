"""What all readers and writers share: compression and the encoding."""

import bz2
import gzip
import lzma

import numpy as np
import pytest

import widemargin as wm
from tests.io.parsers import TEXTS, USES
from widemargin.io.streams import write_lines

UNPACK = {"": bytes, ".gz": gzip.decompress, ".BZ2": bz2.decompress, ".xz": lzma.decompress}


@pytest.mark.parametrize("ending", UNPACK)
def test_lines_are_written_whole_or_not_at_all(ending, tmp_path):
    def failing():
        yield "new\n"
        raise RuntimeError

    write_lines(path := tmp_path / f"out.txt{ending}", ["é\n", "b\r\n"])
    with pytest.raises(RuntimeError):
        write_lines(path, failing())
    assert UNPACK[ending](path.read_bytes()) == b"\xc3\xa9\nb\r\n"
    assert list(tmp_path.iterdir()) == [path]


def test_a_gzipped_file_unpacks_under_its_own_name(tmp_path):
    write_lines(path := tmp_path / "scores.txt.gz", ["1\n"])
    assert path.read_bytes()[10:].partition(b"\0")[0] == b"scores.txt"  # FNAME of RFC 1952.


def test_a_compressed_range_file_is_read_back(rng, tmp_path):
    X = rng.normal(5, 3, (40, 3))
    model = wm.TableModel(wm.SVR()).fit(X, X[:, 0])
    wm.io.write_libsvm_model(model, tmp_path / "m.gz", range_path=tmp_path / "r.gz")
    again = wm.io.read_libsvm_model(tmp_path / "m.gz", range_path=tmp_path / "r.gz")
    np.testing.assert_allclose(again.predict(X), model.predict(X))


@pytest.mark.parametrize(
    "name", ["libsvm_text", "libsvm_model", "lsgkm_model", "range_file", "bed", "residue_list"]
)
def test_utf16_is_named_as_the_cause(name, tmp_path):
    (path := tmp_path / "file").write_bytes(TEXTS[name][0].decode().encode("utf-16"))
    with pytest.raises(ValueError, match="line 1: this is not utf-8 text"):
        USES[name](path)
