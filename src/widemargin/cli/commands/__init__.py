"""One module for each command. Each parses, calls the library and prints."""
