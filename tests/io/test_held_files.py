"""Windows refuses to replace or remove a file that another program has open."""

import errno
import os
import re
from pathlib import Path

import pytest

import widemargin as wm


@pytest.fixture
def held(monkeypatch):
    """The names of the files that are open elsewhere."""
    names = set()

    def refusing(function):
        def call(*paths, **options):
            if Path(paths[-1]).name in names:
                raise PermissionError(errno.EACCES, "Access is denied", os.fspath(paths[0]))
            return function(*paths, **options)

        return call

    for name in ("replace", "unlink"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    return names


def test_a_checkpointed_fit_goes_on_with_one_warning(held, rings, tmp_path):
    model = wm.SVC(C=5, callback=lambda _: held.add("fit.ckpt"))
    path = tmp_path / "fit.ckpt"
    with (
        pytest.warns(match=re.escape(f"{path} could not be saved")) as caught,
        wm.checkpointing(path, every=0),
    ):
        model.fit(*rings)
    assert len(caught) == 1
    assert model.certificate_.converged
    assert list(tmp_path.iterdir()) == [path]


def test_saving_resumes_when_the_file_is_let_go(held, rings, tmp_path):
    held.add("fit.ckpt")
    with pytest.warns(match="could not be saved"), wm.checkpointing(tmp_path / "fit.ckpt", every=0):  # noqa: PT031
        wm.SVC(C=5, callback=lambda _: held.clear()).fit(*rings)
        assert (tmp_path / "fit.ckpt").exists()


def test_a_finished_checkpoint_that_cannot_be_removed(held, rings, tmp_path):
    with pytest.warns(match="could not be removed"), wm.checkpointing(tmp_path / "fit.ckpt"):  # noqa: PT031
        wm.SVC().fit(*rings)
        held.add("fit.ckpt")


def test_an_error_names_the_target(held, run, fruit):
    run("train", "fruit.csv", "-t", "fruit", "-o", "m.wm", "--folds", 0)
    Path("p.csv").write_text("old")
    held.add("p.csv")
    err = run("predict", "m.wm", "fruit.csv", "-o", "p.csv", status=1).err
    assert "Error: p.csv: Access is denied. Another program may have it open." in err
    assert Path("p.csv").read_text() == "old"
    assert sorted(os.listdir()) == ["fruit.csv", "m.wm", "p.csv"]


@pytest.mark.parametrize(
    ("train", "use"),
    [
        ("train fruit.csv -t fruit --folds 0 -o m.wm", "predict {} fruit.csv"),
        ("svm-train rows.txt m.wm", "svm-predict rows.txt {} out.txt"),
    ],
)
def test_a_finished_model_is_kept_beside_the_target(held, run, fruit, train, use):
    Path("rows.txt").write_text("1 1:0\n1 1:1\n2 1:2\n2 1:3\n")
    Path("m.wm").write_text("old")
    held.add("m.wm")
    err = run(*train.split(), status=1).err
    (kept,) = Path().glob("new-*-m.wm")
    assert re.search(rf"Error: m\.wm: .* saved as .*{kept}", err)
    assert Path("m.wm").read_text() == "old"
    run(*use.format(kept).split())
