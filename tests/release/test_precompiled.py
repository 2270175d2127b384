"""Every estimator, kernel, search, explanation and command, on each form of input.

``make test-install`` runs these on the built wheel with Numba switched off, so whatever compiles
fails.
"""

import numpy as np
import pandas as pd
import pytest
import typer
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.datasets import dump_svmlight_file

import widemargin as wm
from tests.fixtures.genomes import make_genome, write_vcf
from widemargin import kernels as K
from widemargin.cli.app import application
from widemargin.runtime.arrays import read_only

pytestmark = [pytest.mark.wheel, pytest.mark.filterwarnings("ignore")]


def long_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


FORMS = {
    "float64": lambda X: X,
    "float32": lambda X: X.astype(np.float32),
    "integers": lambda X: np.rint(4 * X).astype(np.int32),
    "by column": np.asfortranarray,
    "whole numbers by column": lambda X: np.asfortranarray(np.rint(4 * X)),
    "strided float32": lambda X: np.repeat(X.astype(np.float32), 2, axis=1)[:, ::2],
    "whole float32": lambda X: np.rint(4 * X).astype(np.float32),
    "too many levels for a byte": lambda X: np.rint(100 * X),
    "mostly zeros": lambda X: X * (X > 0.8),
    "one-hot float32": lambda X: (X > 0.8).astype(np.float32),
    "read-only": read_only,
    "frame": pd.DataFrame,
    "CSR": lambda X: sparse.csr_array(X * (X > 0.8)),
    "CSC float32": lambda X: sparse.csc_matrix(X * (X > 0.8), dtype=np.float32),
    "CSR with long indices": lambda X: long_indices(X * (X > 0.8)),
}
# Whole numbers and NumPy's scalars stand where floats are usual.
MACHINES = [
    wm.SVC(C=2, probability=True, class_weight="balanced"),
    wm.SVC(kernel="poly", coef0=1, multi_class="ovr", precision="float32"),
    wm.SVC(loss="squared_hinge", precision="float32", tol=np.float32(0.01), cache_size=1),
    wm.SVC(kernel="linear", C=0.1, max_iter=np.int32(10**6)),
    wm.NuSVC(nu=0.4),
    wm.SVR(epsilon=1, kernel="sigmoid", gamma=0.001),
    wm.NuSVR(tol=1),
    wm.QuantileSVR(quantile=0.8),
    wm.OneClassSVM(),
    wm.LinearSVC(C=1),
    wm.LinearSVC(loss="hinge", penalize_intercept=False, C=0.01),
    wm.LinearSVC(penalty="l1", C=0.1),
    wm.LinearSVC(multi_class="crammer_singer", C=0.01),
    wm.LinearSVR(epsilon=1, C=0.1),
    wm.LowRankSVC(rank=40),
    wm.LowRankSVR(rank=40),
]
VECTOR_KERNELS = [
    K.RBF(0.1),
    K.Linear(),
    K.Polynomial(2),
    K.Sigmoid(0.01),
    K.Laplacian(0.1) + K.Exponential(0.1),
    K.Mapped(K.Chi2(0.1) + K.Intersection() * K.Tanimoto(), np.abs),
    K.Exp(0.01 * K.Linear()),
    K.Mapped(K.RBF(0.1), np.abs),
    K.Normalized(K.Polynomial(2, coef0=1)),
    K.OnColumns(K.RBF(0.1), [0, 1]) * K.Linear() + K.RBF(1) ** 2,
]
DNA_KERNELS = [
    K.GappedKmer(),
    K.GappedKmer(length=6, informative=4, max_mismatches=2, kind=5),
    K.GappedKmer(length=8, informative=5, kind=0, both_strands=False),
    K.Mismatch(),
    K.Spectrum(8, alphabet="dna", both_strands=True),
]
STRING_KERNELS = [
    K.Spectrum(3),
    K.MixedSpectrum(12),
    K.WeightedDegree(5, shift=2),
    K.GappedSpectrum(),
]
# Codes take one byte or four, and so do their ranks.
ALPHABETS = {"ASCII": "ACGT", "few": "αβγδ", "many": "".join(map(chr, range(0x4E00, 0x4F40)))}


def table(rows=450, width=80):
    X = np.random.default_rng(0).normal(size=(rows, width))
    return X, np.digitize(X[:, 0] + X[:, 1], [-0.6, 0.6])


def use(model, X):
    assert len(model.predict(X)) == np.shape(X)[0]
    assert model.certificate_.kkt_violation >= 0
    if hasattr(model, "predict_proba"):
        assert np.allclose(model.predict_proba(X).sum(axis=1), 1)


def test_several_targets_and_leaving_one_out():
    X, y = table(300, 5)
    use(wm.MultiTarget(wm.SVC()).fit(X, np.column_stack([y, y > 0])), X)
    frame = pd.DataFrame(X).assign(y=y)
    assert wm.train(frame, "y", folds="loo", tune=False).scores["accuracy"] > 0.8


def test_the_lists_here_are_whole():
    public = {name: getattr(wm, name) for name in wm.__all__}
    estimators = {n for n, v in public.items() if isinstance(v, type) and BaseEstimator in v.mro()}
    wrappers = {"MultiTarget", "SVMSearchCV", "TableModel"}
    assert estimators - {type(m).__name__ for m in MACHINES} == wrappers
    kernels = repr([*VECTOR_KERNELS, *DNA_KERNELS, *STRING_KERNELS])
    assert [name for name in K.__all__ if f"{name}(" not in kernels] == ["Kernel"]
    assert set(wm.explain.__all__) == {*EXPLANATIONS, "Explanation", "top_words"}
    commands = typer.main.get_command(application()).commands
    named = {*commands, *commands["sequences"].commands}
    assert named <= {word for line in COMMANDS for word in line.split()}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("machine", MACHINES, ids=lambda machine: type(machine).__name__)
def test_machines(machine, form):
    X, y = table()
    X = FORMS[form](X)
    use(machine.fit(X, y if is_classifier(machine) else y * 3), X)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("width", [8, 100, 460])
def test_every_layout_of_the_gaussian_tiles(width, form, monkeypatch):
    monkeypatch.setattr("widemargin.gram.single._WORTH_IT", np.inf)
    monkeypatch.setattr("widemargin.gram.single._FEWEST_ROWS", 0)
    X, y = table(1100, width)
    model = wm.SVC(probability=True, random_state=0).fit(FORMS[form](X), y)
    for precision in ("float64", "float32"):
        use(model.set_params(precision=precision), FORMS[form](X))
    assert model.certificate_.duality_gap < 0.01


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kernel", ["exponential", "chi2"])
def test_the_featurewise_tiles(kernel, form):
    X, y = table(700, 16)
    X = FORMS[form](np.maximum(X, 0))
    use(wm.SVC(kernel=kernel, probability=True, random_state=0).fit(X, y), X)


@pytest.mark.parametrize("form", ["float64", "float32", "CSR", "CSR with long indices"])
@pytest.mark.parametrize("shape", [(60, 600), (250, 3000), (4000, 8)], ids=["few", "wide", "tall"])
def test_linear_machines_on_other_shapes(shape, form):
    X, y = table(*shape)
    X = FORMS[form](X)
    for machine in MACHINES:
        if type(machine).__name__.startswith("Linear"):
            use(machine.fit(X, y), X)
    assert wm.l1_min_c(X, y) > 0


@pytest.mark.parametrize("form", [form for form in FORMS if not form.startswith("CS")])
def test_precomputed_kernels(form):
    X, y = table(width=4)
    matrix = FORMS[form](np.rint(X) @ np.rint(X).T)
    use(wm.SVC(kernel="precomputed", C=0.01, probability=True).fit(matrix, y), matrix)
    search = wm.SVMSearchCV(wm.SVC(kernel="precomputed"), {"C": [0.01, 0.1]}, cv=2)
    assert search.fit(np.asarray(matrix), y).best_score_ > 0.5


@pytest.mark.parametrize("form", ["float64", "CSR"])
@pytest.mark.parametrize("kernel", [*VECTOR_KERNELS, lambda A, B: A @ B.T], ids=lambda _: "")
def test_vector_kernels(kernel, form):
    X, y = table(width=6)
    X = FORMS[form](X)
    use(wm.SVC(kernel=kernel, C=0.1).fit(X, y > 0), X)


def look_into(kernel, strings, y):
    model = wm.SVC(kernel=kernel).fit(strings, y)
    use(model, strings)
    assert len(wm.sequences.importance(model, strings[:2])) == 2
    assert np.isfinite(kernel(strings[:20])).all()
    return model


@pytest.mark.parametrize("kernel", DNA_KERNELS, ids=repr)
@pytest.mark.parametrize(("count", "length"), [(40, 30), (400, 200)])
def test_dna_kernels(kernel, count, length, planted):
    strings, y = planted(count, length)
    model = look_into(kernel, strings, y)
    assert len(wm.sequences.mutagenesis(model, strings[0]))
    assert len(wm.sequences.allele_scores(model, strings[:2], strings[2:4])) == 2


@pytest.mark.parametrize("alphabet", ALPHABETS)
@pytest.mark.parametrize("kernel", STRING_KERNELS, ids=repr)
def test_string_kernels(kernel, alphabet, relatives):
    model = look_into(kernel, relatives(260, 30, ALPHABETS[alphabet]), np.arange(260) % 2)
    for letters in ALPHABETS.values():
        assert len(model.predict(relatives(50, 30, letters))) == 50


@pytest.mark.parametrize("form", ["float64", "float32", "CSR"])
@pytest.mark.parametrize("grid", [None, {"C": [1, 10]}], ids=["automatic", "grid"])
@pytest.mark.parametrize("machine", [wm.SVC(), wm.SVR(), wm.LinearSVC()], ids=repr)
def test_searches(machine, grid, form):
    X, y = table(240, 4)
    search = wm.SVMSearchCV(machine, grid, cv=2).fit(FORMS[form](X), y)
    assert np.isfinite(search.best_score_)


EXPLANATIONS = {
    "importance": lambda model, X, y: wm.explain.importance(model, X, max_rows=5),
    "margins": wm.explain.margins,
    "mislabeled": wm.explain.mislabeled,
    "predictions": lambda model, X, y: wm.explain.predictions(model, X[:2], background=X),
}


@pytest.mark.parametrize("machine", [wm.SVC(), wm.SVC(kernel="poly"), wm.LinearSVC()], ids=repr)
def test_explanations_and_theory(machine):
    X, y = table(240, 4)
    model = machine.fit(X, y > 0)
    for explain in EXPLANATIONS.values():
        assert explain(model, X, y > 0) is not None
    assert wm.theory.margin_report(model, X, y > 0).weight_norm > 0


def test_text_and_residues(relatives):
    words = pd.DataFrame(
        {"text": [f"{w} day number {i} here" for i, w in enumerate(["good", "bad"] * 40)]}
    )
    model = wm.TableModel(wm.LinearSVC(), columns={"text": "text"}).fit(words, [0, 1] * 40)
    assert len(wm.explain.top_words(model))
    chains = relatives(10, 30, "ACDEFGHIK")
    states = [chain.translate(str.maketrans("ACDEFGHIK", "HHHEEECCC")) for chain in chains]
    assert len(wm.sequences.ResidueLabeler(window=5).fit(chains, states).predict(chains)) == 10


COMMANDS = [
    "demo",
    "train fruit.csv -t fruit -o fruit.wm --probability",
    "train fruit.csv -t fruit -o auto.wm --kernel auto --folds 2",
    "info fruit.wm",
    "predict fruit.wm fruit.csv",
    "evaluate fruit.wm fruit.csv",
    "explain fruit.wm fruit.csv",
    "report fruit.wm fruit.csv -o report.html",
    "svm-scale rows.svm",
    "svm-train -b 1 rows.svm rows.model",
    "svm-train -v 3 rows.svm",
    "svm-predict -b 1 rows.svm rows.model rows.out",
    "convert rows.model -o rows.wm",
    "train dna.csv -t bound -o dna.wm --kernel GappedKmer(length=8,informative=5)",
    "scan dna.wm dna.fa",
    "sequences kmers dna.wm",
    "sequences importance dna.wm dna.fa",
    "sequences mutagenesis dna.wm dna.fa",
    "sequences alleles dna.wm dna.fa dna.fa",
    "sequences negatives peaks.bed --genome g.fa -o negatives.fa",
    "sequences variants dna.wm v.vcf --genome g.fa",
    "gkmtrain dna.fa negatives.fa dna",
    "gkmpredict dna.fa dna.model.txt scores.txt",
    "gkmexplain -m 1 dna.fa dna.model.txt scores.txt",
]


@pytest.mark.usefixtures("fruit")
def test_commands(run, planted, tmp_path):
    dump_svmlight_file(*table(width=5), str(tmp_path / "rows.svm"), zero_based=False)
    strings, y = planted(60)
    pd.DataFrame({"sequence": strings, "bound": y}).to_csv(tmp_path / "dna.csv", index=False)
    (tmp_path / "dna.fa").write_text(f">one\n{strings[0]}\n>two\n{strings[1]}\n")
    base = make_genome(tmp_path, n_peaks=20, size=10_000).chromosomes["chr1"][900]
    write_vcf(tmp_path / "v.vcf", [("chr1", 900, base, "ACGT")])
    for line in COMMANDS:
        run(*line.split())
