"""Feature spaces whose coordinates are words: the algorithms behind the string kernels."""
