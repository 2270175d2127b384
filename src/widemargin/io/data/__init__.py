"""Readers of users' data files."""

FORMATS = "CSV, TSV, Excel, Parquet, JSON Lines, ARFF, MATLAB, NumPy, LIBSVM text or FASTA."
