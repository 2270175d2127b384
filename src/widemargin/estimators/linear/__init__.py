"""The machines that solve for weights: linear and low-rank."""

from functools import partial

from widemargin.runtime.renamed import released_name

__getattr__ = partial(released_name, __name__)  # Released pickles know this name as a module's.
