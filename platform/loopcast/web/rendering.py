"""Rendering of the web app's HTML templates."""

from typing import Any

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from loopcast.core.version import __version__

_TEMPLATES = Environment(
    loader=PackageLoader("loopcast.web"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)


def render_page(name: str, status_code: int = 200, root: str = "", **variables: Any) -> HTMLResponse:
    """Render `templates/NAME.html`. `root` is the relative URL from the page to the app's top level."""
    template = _TEMPLATES.get_template(f"{name}.html")
    return HTMLResponse(template.render(page=name, version=__version__, root=root, **variables), status_code)
