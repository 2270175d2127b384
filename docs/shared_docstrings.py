"""Gives the reference page the docstrings that ``help()`` shows.

mkdocstrings reads the source without running it, so it would miss what ``fill_docstring`` adds.
"""

import inspect

import griffe


class SharedDocstrings(griffe.Extension):
    def on_instance(self, *, obj, **_):
        decorators = obj.decorators if obj.is_class or obj.is_function else ()
        if any(str(each.value).startswith("fill_docstring(") for each in decorators):
            obj.docstring.value = inspect.getdoc(griffe.dynamic_import(obj.path))
