"""Probabilities from decision values."""
