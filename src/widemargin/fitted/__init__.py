"""A fitted model, whatever wraps it."""
