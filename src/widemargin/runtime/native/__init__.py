"""How a ``@jit`` function becomes machine code, and how that code is stored, found and called.

There is one form of compiled code: an object file for one function, one signature and one
processor level. A wheel ships these files, and a first call makes any that is missing. Running
them needs only llvmlite's linker. Numba is imported to compile, and for nothing else.
"""
