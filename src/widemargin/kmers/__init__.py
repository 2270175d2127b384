"""Feature spaces whose coordinates are k-mers: the algorithms behind the string kernels."""
