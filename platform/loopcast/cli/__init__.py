"""The command line: each command parses, makes one call to the API, and prints."""
