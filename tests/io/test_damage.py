"""Damaged files give a sound result or a ``ValueError``: no other error, crash or hang."""

import random
import tracemalloc
from pathlib import Path

import pytest

import widemargin as wm
from tests.io.parsers import TEXTS, USES, damaged, sound_files
from widemargin.io import read_liblinear_model, read_libsvm_model

pytestmark = [pytest.mark.usefixtures("in_a_scratch_folder"), pytest.mark.filterwarnings("ignore")]


@pytest.mark.parametrize("name", USES)
def test_damage_gives_a_result_or_a_clear_error(name):
    rng, path, refused = random.Random(0), Path("file"), []
    for content in sound_files(name):
        path.write_bytes(content)
        USES[name](path)
    for _ in range(60 if name in ("table", "lsgkm_model") else 200):
        path.write_bytes(content := damaged(rng.choice(sound_files(name)), rng))
        try:
            USES[name](path)
        except ValueError as error:
            refused.append(str(error))
        except Exception as error:
            error.add_note(repr(content))
            raise
    assert refused
    assert [message for message in refused if len(message.split()) < 3] == []


def test_a_damaged_model_file_that_loads_is_the_same_model():
    rng, path = random.Random(1), Path("file")
    for _ in range(200):
        path.write_bytes(damaged(sound := rng.choice(sound_files("model_file")), rng))
        try:
            model = wm.load(path)
        except ValueError:
            continue
        wm.save(model, "first")
        path.write_bytes(sound)
        wm.save(wm.load(path), "second")
        assert Path("first").read_bytes() == Path("second").read_bytes()


@pytest.mark.parametrize("name", ["libsvm_model", "liblinear_model", "lsgkm_model"])
def test_a_model_that_is_cut_anywhere_is_refused(name):
    content = TEXTS[name][0]
    for length in range(len(content)):
        Path("file").write_bytes(content[:length])
        with pytest.raises(ValueError, match=r"^file"):
            USES[name]("file")


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("libsvm_model", b"total_sv 3", b"total_sv 2000000000", "line 7: total_sv"),
        ("libsvm_model", b"nr_class 3", b"nr_class 50000", "from 1 to 1,000"),
        ("libsvm_model", b"nr_class 3", b"nr_class 1000", "1,000 finite numbers for nr_sv"),
        ("libsvm_model", b"3:1", b"2000000000:1", "the limit is 33,554,432"),
        ("libsvm_model", b"3:1", b"4294967297:1", "line 16: index"),
        ("libsvm_model", b"2:-1", b"2:nan", "line 15: the value"),
        ("liblinear_model", b"nr_feature 2", b"nr_feature 2000000000", "line 4: nr_feature"),
        ("liblinear_model", b"nr_class 3", b"nr_class 2000000000", "line 3: expected"),
    ],
)
def test_a_files_own_counts_allocate_nothing(name, old, new, cause):
    read = read_libsvm_model if name == "libsvm_model" else read_liblinear_model
    Path("file").write_bytes(TEXTS[name][0].replace(old, new))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=cause):
            read("file")
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()
