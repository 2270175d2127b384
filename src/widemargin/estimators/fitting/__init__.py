"""The course of a fit, whichever machine it is of."""
