"""Scoring a model on rows that played no part in its fit."""
