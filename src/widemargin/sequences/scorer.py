"""One score of a fitted model of strings, as a kernel expansion."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.fitted.model import FittedModel, check_count
from widemargin.fitted.unwrapping import unwrapped
from widemargin.gram.build import Expansion, build_expansion
from widemargin.kernels.base import Kernel
from widemargin.kernels.gapped import GappedKmer
from widemargin.kernels.strings import StringKernel, WeightedDegree
from widemargin.runtime.arrays import Floats
from widemargin.samples.strings import DNA, PROTEIN, Alphabet, as_strings


@dataclass
class Scorer:
    """``score(x) = kernel(x, support) @ weights + intercept``."""

    kernel: Kernel
    support: list[str]
    weights: Floats
    intercept: float

    @classmethod
    def of(cls, model: Any, label: Any = None) -> "Scorer":
        machine = getattr(unwrapped(model).estimator, "_machine", None)
        if machine is None or machine.takes != "strings":
            raise TypeError(
                "This needs a kernel machine whose only input is one sequence, such as "
                f"SVC(kernel=GappedKmer()). The model is {model!r}."
            )
        fitted = FittedModel(model)
        if label is None and fitted.table is not None:
            label = fitted.table._positive
        if label is None and len(fitted.intercepts) > 1:
            choices = ", ".join(map(str, fitted.classes))
            raise ValueError(f"`label` says whose score is meant. It must be one of {choices}.")
        mixture = fitted.mixture(None if label is None else fitted.class_index(label))
        weights = machine.weights @ mixture
        used = np.flatnonzero(weights)
        return cls(
            machine.kernel,
            as_strings(machine.support[used]),
            weights[used],
            fitted.constant(mixture),
        )

    @cached_property
    def encoded_support(self) -> Any:
        return self.kernel._encode(self.support)

    @cached_property
    def _expansion(self) -> Expansion:
        weights = sparse.csr_array(self.weights[:, None])
        return build_expansion(self.kernel, self.encoded_support, weights)

    def __call__(self, strings: list[str]) -> Floats:
        return self._expansion(self.kernel._encode(strings))[:, 0] + self.intercept

    @property
    def string_kernels(self) -> list[StringKernel]:
        return [kernel for kernel in self.kernel._walk() if isinstance(kernel, StringKernel)]

    @property
    def baseline(self) -> float:
        """The intercept, and what ``GappedKmer``'s Gaussian kinds add when no k-mer matches."""
        floor = self.kernel._transform(np.zeros(1))[0] if isinstance(self.kernel, GappedKmer) else 0
        return float(self.intercept + floor * self.weights.sum())

    @property
    def shortest(self) -> int:
        return max((kernel._shortest for kernel in self.string_kernels), default=1)

    @property
    def is_positional(self) -> bool:
        return any(isinstance(kernel, WeightedDegree) for kernel in self.string_kernels)

    def window(self, wanted: int | None) -> int:
        """The length of the sequences to cut from a longer one. By default as in training."""
        if not self.support:
            raise ValueError(
                "The model has no support vectors, so all windows have the same score."
            )
        check_count("The window", wanted, may_be_none=True)
        usual = int(np.median([len(string) for string in self.support]))
        window = wanted or usual
        if self.is_positional and window != usual:
            raise ValueError(
                f"The window must be {usual}, as in this model's training, not {window}."
            )
        if window < self.shortest:
            raise ValueError(
                f"The window must hold a word of {self.shortest} letters, and {window} cannot."
            )
        return window

    @cached_property
    def alphabet(self) -> Alphabet:
        """The kernel's, or if that takes every character, the one that the support is in."""
        given = [kernel._alphabet for kernel in self.string_kernels]
        if named := [alphabet for alphabet in given if alphabet.letters]:
            return named[0]
        keeps_case = any(alphabet.keeps_case for alphabet in given)
        every = Alphabet(keeps_case=keeps_case)
        counts = np.bincount(every.encode(self.support).codes, minlength=128)
        counts[0] = 0
        for letters in () if keeps_case else (DNA, PROTEIN):
            if counts[[ord(letter) + 1 for letter in letters]].sum() >= 0.95 * counts.sum():
                return Alphabet(letters)
        return Alphabet("".join(map(every.letter, np.flatnonzero(counts).tolist())), keeps_case)
