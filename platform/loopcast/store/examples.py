"""The example queries, which ship with the package. storage/queries links to them."""

from importlib.resources import files


def load_example_queries() -> dict[str, str]:
    """Return each query's SQL by its title, which is the comment on the first line of its file."""
    queries = {}
    for path in sorted(files("loopcast.store").joinpath("queries").iterdir(), key=lambda path: path.name):
        title, _, sql = path.read_text().partition("\n")
        queries[title.removeprefix("-- ")] = sql.strip()
    return queries
