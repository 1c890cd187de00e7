"""Job specs. They import pydantic alone, so that the command line starts quickly."""
