"""Gives the reference page the docstrings that ``help()`` shows.

mkdocstrings reads the source without running it, so it would miss the text that decorators add.
"""

import inspect

import griffe

DECORATORS = ("fill_docstring(", "with_keywords(")


class SharedDocstrings(griffe.Extension):
    def on_instance(self, *, obj, **_):
        decorators = obj.decorators if obj.is_class or obj.is_function else ()
        if any(str(each.value).startswith(DECORATORS) for each in decorators):
            obj.docstring.value = inspect.getdoc(griffe.dynamic_import(obj.path))
