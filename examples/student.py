"""What a margin is, and why the hinge loss leaves few support vectors.

Writes margin.png and losses.png.
"""

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import make_blobs, make_moons
from sklearn.linear_model import LogisticRegression

import widemargin as wm

X, y = make_moons(220, noise=0.17, random_state=3)
y = np.array(["upper moon", "lower moon"])[y]
model = wm.SVC(C=10, gamma=1.5).fit(X, y)
print(wm.theory.margin_report(model, X, y))

figure, ax = pyplot.subplots(figsize=(8, 4.2), layout="constrained")
wm.plot.decision_surface(model, X, y, ax=ax).set(xlabel=None, ylabel=None)
figure.savefig("margin.png", dpi=130)

# Both machines minimise |w|^2 / 2 + C * (the sum of a loss of each margin y f(x)).
X, y = make_blobs(100, centers=[[-1.4, -0.8], [1.4, 0.8]], random_state=2)
hinge = wm.SVC(kernel="linear").fit(X, y)
logistic = LogisticRegression(tol=1e-10).fit(X, y)

# The hinge is flat beyond a margin of 1, so the samples there do not affect the solution. The
# logistic loss is never flat, so every sample affects it.
kept, moved = hinge.support_, {}
print(f"\nHow far the weights move if all but the {len(kept)} support vectors are removed:")
for name, full, part in [
    ("hinge", hinge, wm.SVC(kernel="linear")),
    ("logistic", logistic, LogisticRegression(tol=1e-10)),
]:
    moved[name] = np.abs(part.fit(X[kept], y[kept]).coef_ - full.coef_).max()
    print(f"{name}: {moved[name]:.3f}")

figure, (left, right) = pyplot.subplots(1, 2, figsize=(11, 4), layout="constrained")
margins = np.linspace(-2, 4, 200)
left.plot(margins, np.maximum(0, 1 - margins), color="black", label="hinge: max(0, 1 - m)")
left.plot(margins, np.logaddexp(0, -margins), color="green", label="logistic: log(1 + exp(-m))")
left.set(xlabel="Margin m = y f(x)", ylabel="Loss")
left.legend()
wm.plot.decision_surface(hinge, X, y, ax=right)
(w0, w1), b = logistic.coef_[0], logistic.intercept_[0]
right.axline((-b / w0, 0), slope=-w0 / w1, color="green")
right.set_title("The hinge's boundary in black, the logistic one in green")
figure.savefig("losses.png")
