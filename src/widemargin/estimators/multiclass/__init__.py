"""Many classes from binary problems."""
