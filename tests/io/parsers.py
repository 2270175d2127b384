"""Each parser that we wrote, with sound files for it, for the damage tests and for the fuzzer.

A ``use`` function reads a file and puts the result to work. It may raise only ``ValueError``.
"""

import re
import zipfile
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import sparse

import widemargin as wm
from widemargin import io, kernels
from widemargin.io.data.bed import centred, read_bed
from widemargin.io.data.genome import Genome
from widemargin.io.foreign.ranges import Ranges
from widemargin.io.model_file import _checksum
from widemargin.kernels.expression import parse_kernel

TEXTS = {
    "libsvm_text": [b"# made up\n1 qid:1 1:0.5 3:-2e-1\n-1 0:1 2:7 # two\n\n2.5\n"],
    "libsvm_model": [
        b"svm_type c_svc\nkernel_type polynomial\ndegree 2\ngamma 0.5\ncoef0 1\nnr_class 3\n"
        b"total_sv 3\nrho 0.1 -0.2 0.3\nlabel 3 1 2\nprobA -1 -2 -3\nprobB 0 0.1 0.2\n"
        b"nr_sv 1 1 1\nSV\n1 0.5 1:1 2:0.25 \n-1 1 2:-1 \n-0.5 -1 1:-2 3:1 \n",
        b"svm_type nu_svr\nkernel_type precomputed\nnr_class 2\ntotal_sv 2\nrho 1\nprobA 0.4\n"
        b"SV\n1 0:3 \n-1 0:1 \n",
        b"svm_type one_class\nkernel_type rbf\ngamma 1\nnr_class 2\ntotal_sv 1\nrho 0.5\n"
        b"prob_density_marks -5 -4 -3 -2 -1 1 2 3 4 5\nSV\n1 1:1 9:2 \n",
    ],
    "liblinear_model": [
        b"solver_type MCSVM_CS\nnr_class 3\nlabel 3 1 2\nnr_feature 2\nbias 1\nw\n"
        b"1 -1 0 \n0.5 0.25 -0.75 \n0 0.1 -0.1 \n",
        b"solver_type ONECLASS_SVM\nnr_class 2\nnr_feature 1\nbias -1\nrho 3\nw\n2 \n",
        b"solver_type L2R_L2LOSS_SVR\nnr_class 2\nnr_feature 2\nbias -1\nw\n2 \n-1 \n",
    ],
    "range_file": [b"y\n0 1\n-5 5\nx\n-1 1\n1 0 10\n3 -2.5 2.5\n"],
    "lsgkm_model": [
        b"svm_type c_svc\nkernel_type wgkmrbf\nL 5\nk 3\nd 2\nnorc 0\ngamma 1\nM 50\nH 50\n"
        b"nr_class 2\ntotal_sv 2\nrho 0.1\nlabel 1 -1\nnr_sv 1 1\nSV\n1 ACGTACGT\n-1 TTGACCAT\n"
    ],
    "fasta": [b"; remark\n>one label=1 x=2\nACGT\nacgn\n\n>two label=-1\nTTGA\n"],
    "bed": [b"track name=a\nchr1\t5\t90\ta\t0\t-\t1\t2\t3\t40\n", b"chr1 0 30\n\n1,20,70\n"],
    "residue_list": [b"# remark\n<>\nG h\nA e\n<end>\n<>\nK _\n"],
    "table": [
        b'T\n\nid,age,when,note,ok\n1,"1,200.5",2024-01-31,"a ""b"" c",yes\n2,?,2023-05-02,d,no\n'
        b"3,7%,2022-12-01,d,no\n",
        b"a;b;c\n1,5;x;31.01.2024\n2,5;y;01.02.2024\n-3;x;\n",
    ],
    "json_lines": [
        b'{"a": 1, "b": {"c": "x"}, "v": [1, 2.5]}\n{"a": null, "v": [0, 1], "d": true}\n'
    ],
    "kernel_expression": [
        b"0.5*RBF(gamma=1e-2) + Normalized(OnColumns(Polynomial(2), [0, 'a']))**2"
    ],
}


def _predict(model):
    """Rows of zeros and ones, in the form that the model takes."""
    if hasattr(model, "feature_names_in_"):
        rows = pd.DataFrame("1", range(2), model.feature_names_in_)
    elif not hasattr(model, "n_features_in_"):
        rows = ["ACGTACGTACGTACGT", "TTTTTGGGGGCCCCCA"]
    elif 0 < model.n_features_in_ <= 1000:
        rows = np.eye(2, model.n_features_in_)
    else:
        return
    assert len(model.predict(rows)) == 2
    for method in ("decision_function", "predict_proba", "predict_interval"):
        if hasattr(model, method):
            assert np.isfinite(getattr(model, method)(rows)).all()


def _use_libsvm_text(path):
    X, y = io.read_libsvm(path)
    X.check_format(full_check=True)
    assert X.shape[0] == len(y)
    assert np.isfinite([*X.data, *y]).all()


def _use_ranges(path):
    ranges = Ranges.read(path)
    assert np.isfinite(ranges.features.apply(np.zeros(len(ranges.indices)))).all()
    Path(path).write_text(ranges.text())
    assert Ranges.read(path).text() == ranges.text()


def _use_bed(path):
    genome = Genome("g.fa", {"chr1": 100}, lambda *_: "")
    peaks = centred(path, read_bed(path, genome), 20, genome)
    assert peaks["start"].between(0, 80).all()


def _use_table(path):
    table = io.read_table(path)
    assert wm.TableModel(wm.OneClassSVM())._prepare(table, None)[1].shape[0] == len(table)


def _use_model_tree(path):
    """The file is a model's JSON. It gets a right checksum, or no change would get past that."""
    text = Path(path).read_bytes()
    arrays = _saved_models()[len(text) and text[0] % len(_saved_models())][2]
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", text[1:])
        for index, array in enumerate(arrays):
            archive.writestr(f"arrays/{index}", array)
        archive.comment = bytes(64)
    content = Path(path).read_bytes()
    Path(path).write_bytes(content[:-64] + _checksum(content))
    _predict(wm.load(path))


USES = {
    "libsvm_text": _use_libsvm_text,
    "libsvm_model": lambda path: _predict(io.read_libsvm_model(path)),
    "liblinear_model": lambda path: _predict(io.read_liblinear_model(path)),
    "range_file": _use_ranges,
    "lsgkm_model": lambda path: _predict(io.read_lsgkm_model(path)),
    "fasta": io.read_fasta,
    "bed": _use_bed,
    "residue_list": io.read_residue_list,
    "table": _use_table,
    "json_lines": _use_table,
    "kernel_expression": lambda path: parse_kernel(Path(path).read_bytes().decode("latin-1")),
    "model_file": lambda path: _predict(wm.load(path)),
    "model_tree": _use_model_tree,
}


@cache
def _saved_models():
    """For a few models: the whole file, its JSON and its arrays."""
    X, y = np.eye(6, 2) + np.arange(6)[:, None] / 9, np.arange(6) % 3
    table = pd.DataFrame({"size": X[:, 0], "kind": list("xyxyxy")})
    models = [
        wm.SVC(probability=True).fit(X, y),
        wm.SVR(kernel=2 * kernels.RBF() + kernels.Linear()).fit(sparse.csr_matrix(X), y),
        wm.TableModel(wm.LinearSVC()).fit(table, y),
        wm.SVC(kernel=kernels.Spectrum(2)).fit(["ACGT", "TTGA"], [0, 1]),
        wm.TableModel(wm.MultiTarget(wm.SVR(kernel="laplacian")), scale="rank").fit(table, X),
        wm.train(table, y % 2, cost={(0, 1): 2}, learn_widths=True, tune=False).model,
        wm.train(X, X[:, 0] ** 2, interval=0.5, select=1, tune=False).model,
    ]
    saved = []
    with TemporaryDirectory() as folder:
        for model in models:
            wm.save(model, path := Path(folder, "model.wm"))
            with zipfile.ZipFile(path) as archive:
                text, *arrays = map(archive.read, archive.namelist())
            saved.append((path.read_bytes(), text, arrays))
    return saved


def sound_files(name):
    if name == "model_file":
        return [whole for whole, _, _ in _saved_models()]
    if name == "model_tree":  # The first byte says which model's arrays go with it.
        return [bytes([place]) + text for place, (_, text, _) in enumerate(_saved_models())]
    return TEXTS[name]


WORDS = [
    *b"0 -1 1 2 0.5 1e308 -1e308 1e999 1e-320 nan inf 2147483647 4294967297 99999999999".split(),
    *(b"", b"null", b"[]", b"true", b'"x"', b"\xff", b"\0", b"\n", b":", b"1_0"),
]


def damaged(content, rng):
    """Cut short, or with a byte, a number, a stretch or a line changed."""
    start = rng.randrange(len(content))
    match rng.randrange(7):
        case 0:
            return content[:start]
        case 1:
            return content[:start] + bytes([rng.randrange(256)]) + content[start + 1 :]
        case 2:
            stop = start + rng.randrange(20)
            return content[:start] + content[start:stop] * rng.choice([0, 2]) + content[stop:]
        case 3:
            lines = content.splitlines(keepends=True)
            place = rng.randrange(len(lines))
            return b"".join(
                lines[:place] + [lines[place]] * rng.choice([0, 2]) + lines[place + 1 :]
            )
    word = rng.choice(list(re.finditer(rb"[-+\w.]+|$", content)))
    return content[: word.start()] + rng.choice(WORDS) + content[word.end() :]
