"""The version, below the package's root so that every layer can name it."""

VERSION = "0.2.0"
