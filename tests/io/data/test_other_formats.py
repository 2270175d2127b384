"""JSON Lines, ARFF, MATLAB, NumPy and folders of Parquet."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat

import widemargin as wm
from tests.fixtures.tables import customers
from widemargin.io import read_table

ARFF = """% A remark
@RELATION 'a b'
@attribute 'the size'\tnumeric
@attribute code {1, 2, 'é f'}
@attribute day DATE "yyyy-MM-dd"
@attribute note string

@data
1.5, 2, 2024-01-31, 'it\\'s'
% Another
?, 'é f', ?, plain
{0 3, 2 2024-02-01, 3 x}
"""


def test_json_lines_and_parquet_folders_give_the_frames_model(tmp_path):
    X, targets = customers(120)
    table = X.assign(y=targets.value.round(3))
    table.to_json(tmp_path / "t.jsonl.gz", orient="records", lines=True)
    table.to_json(tmp_path / "t.json", orient="records", indent=2)
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "_SUCCESS").touch()
    for number in range(12):
        table[10 * number :][:10].to_parquet(tmp_path / "parts" / f"part.{number}.parquet")
    expected = wm.train(table, "y", folds=0).model.predict(X)
    for name in ("t.jsonl.gz", "t.json", "parts"):
        np.testing.assert_allclose(
            wm.train(tmp_path / name, "y", folds=0).model.predict(X), expected
        )


def test_a_folders_names_give_columns(tmp_path):
    table = pd.DataFrame({"x": [1.0, 2, 3], "year": [2023, 2024, 2024]})
    table.to_parquet(tmp_path / "t", partition_cols=["year"], index=False)
    assert read_table(tmp_path / "t").to_dict("list") == table.to_dict("list")
    table[["year"]].assign(z=1).to_parquet(tmp_path / "t" / "year=2024" / "z.parquet")
    with pytest.raises(ValueError, match="differ in the column"):
        read_table(tmp_path / "t")


def test_json_keeps_long_codes_and_spreads_objects_and_vectors(tmp_path):
    rows = [{"id": 2**60 + 1, "who": {"age": 3}, "v": [0.5, 1]}, {"v": [2, 3.5], "new": True}]
    (tmp_path / "t.jsonl").write_text("\n\n".join(map(json.dumps, rows)))
    table = read_table(tmp_path / "t.jsonl")
    assert table.index.tolist() == [1, 3]
    assert set(table) == {"id", "who.age", "v_1", "v_2", "new"}
    assert table.v_2.tolist() == [1, 3.5]


def test_arff(tmp_path):
    (tmp_path / "t.arff").write_text(ARFF, "utf-8", newline="\r\n")
    table = read_table(tmp_path / "t.arff")
    assert table.index.tolist() == [9, 11, 12]
    assert table.astype(object).where(table.notna(), None).to_dict("list") == {
        "the size": [1.5, None, 3],
        "code": ["2", "é f", "1"],
        "day": ["2024-01-31", None, "2024-02-01"],
        "note": ["it's", "plain", "x"],
    }


def test_arrays_give_the_matrix_model(tmp_path, rng):
    X = rng.normal(size=(80, 5)).astype(np.float32)
    y = np.where(X[:, 0] > 0, "up", "down")
    np.savez_compressed(tmp_path / "a.npz", X=X, y=y)
    savemat(tmp_path / "b.mat", {"X": X, "y": y})
    savemat(tmp_path / "c.mat", {"data": {"X": X.T, "y": y.astype(object)}})
    savemat(tmp_path / "d.mat", {"X": sparse.csc_matrix(X, dtype=float), "y": y[:, None]})
    np.save(tmp_path / "e.npy", np.column_stack([X, y == "up"]).astype(">f8"))
    expected = wm.TableModel(wm.SVC()).fit(X, y).decision_function(X)
    for path in sorted(tmp_path.iterdir()):
        found = wm.train(path, folds=0).model.decision_function(X)
        np.testing.assert_allclose(found, expected, atol=1e-6, err_msg=path.name)


def test_arrays_of_another_length_are_named(tmp_path):
    np.savez(tmp_path / "t.npz", X=np.eye(4), y=[1, 2, 3, 4], X_test=np.ones((2, 4)))
    with pytest.warns(UserWarning, match="skipped 'X_test'"):
        assert list(read_table(tmp_path / "t.npz")) == ["X_1", "X_2", "X_3", "X_4", "y"]


class Bomb:
    def __reduce__(self):
        return pytest.fail, ("the pickle was loaded",)


@pytest.mark.parametrize(("name", "save"), [("t.npy", np.save), ("t.npz", np.savez)])
def test_pickles_are_never_loaded(name, save, tmp_path):
    save(tmp_path / name, np.array([Bomb()], object))
    with pytest.raises(ValueError, match="holds Python objects"):
        read_table(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.jsonl", '{"a": 1}\n{"a": 2,}\n', "line 2: this is not JSON"),
        ("t.jsonl", '{"a": 1}\n[1]\n', "line 2: each row must be an object"),
        ("t.jsonl", '{"a": ' + "[" * 200_000, "line 1: this JSON cannot be read"),
        ("t.jsonl", "\n", "is empty"),
        ("t.arff", ARFF.replace("1.5, 2", "1.5, 7"), "value 7 .*line 9"),
        ("t.arff", ARFF.replace("1.5, 2", "5%d"), "line 9"),
        ("t.mat", "MATLAB 7.3 MAT-file", "-v7"),
        ("t.mat", "a,b\n1,2\n", "cannot be read as a .mat file"),
        ("t.npy", "", "cannot be read as a .npy file"),
        ("t.npz", "PK\3\4", "cannot be read as a .npz file"),
    ],
    ids=range(10),
)
def test_errors_name_the_file_and_the_place(name, content, message, tmp_path):
    (tmp_path / name).write_text(content, "utf-8")
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        read_table(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "least"),
    [("credit.g.arff.xz", 0.72), ("iris.arff", 0.93), ("vote.arff", 0.94), ("ex6data2.mat", 0.85)],
)
def test_real_files(name, least, data_dir):
    assert wm.train(data_dir / "as-saved" / name, tune=False).scores["accuracy"] > least


def test_an_arff_integer_keeps_its_fraction_as_in_weka(tmp_path):
    (path := tmp_path / "t.arff").write_text("@relation t\n@ATTRIBUTE\tn INTEGER\n@data\n3\n2.7\n")
    assert read_table(path)["n"].tolist() == [3, 2.7]


def test_rows_wrapped_in_one_object_are_not_taken_for_one_row(tmp_path):
    (path := tmp_path / "t.json").write_text('{"data": [{"a": 1}, {"a": 2}]}')
    with pytest.raises(ValueError, match="only the array of its rows"):
        wm.io.read_table(path)


def test_an_arff_name_may_end_in_the_name_of_a_type(tmp_path):
    (path := tmp_path / "t.arff").write_text("@relation t\n@attribute 'due date' real\n@data\n3\n")
    assert read_table(path).to_dict("list") == {"due date": [3]}
