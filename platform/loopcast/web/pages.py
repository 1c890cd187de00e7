"""The HTML pages. All are at the top level and use relative links, so a proxy may add a path prefix."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Query, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from loopcast.core.errors import InputError
from loopcast.store.examples import load_example_queries
from loopcast.store.schemas import RUNS, TABLES
from loopcast.web.error_responses import remove_paths
from loopcast.web.rendering import render_page
from loopcast.web.site import SiteDependency
from loopcast.workflows.reporting import REPORT_FILE_NAME

_PREDICT_KINDS = ("locus", "pairs")
_RELATIVE_PAGE_URL = re.compile(r"(\./|[a-z]+)(\?[!-~]*)?")
# Anyone who can write to the store can write a report, so the sandbox gives its script a separate origin.
_REPORT_POLICY = (
    "sandbox allow-scripts allow-downloads allow-modals; default-src 'none'; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; img-src data: blob:; font-src data:; base-uri 'none'; frame-ancestors 'none'"
)

router = APIRouter(include_in_schema=False)


@router.get("/")
def render_predict_page(site: SiteDependency, run: str = "") -> HTMLResponse:
    run_names = [
        row.run for row in site.list_runs() if row.state == "finished" and row.kind in _PREDICT_KINDS
    ]
    if run and run not in run_names:
        try:
            site.models.list_choices(run)
        except InputError as error:
            raise HTTPException(404, remove_paths(str(error), site.store.directory.url)) from None
    genome = site.reference.genome
    return render_page(
        "predict",
        runs=sorted(run_names),
        selected_run=run,
        genome=genome.name if genome else "",
        limits=site.limits,
    )


@router.get("/browse")
def render_browse_page(site: SiteDependency) -> HTMLResponse:
    map_runs, loop_runs = site.list_browsable_runs()
    return render_page(
        "browse",
        map_runs=sorted(map_runs),
        loop_runs=sorted(loop_runs),
        default_run=next(iter(map_runs + loop_runs), ""),
        has_genome=site.reference.genome is not None,
        has_genes=site.genes is not None,
    )


@router.get("/runs")
def render_runs_page(site: SiteDependency) -> HTMLResponse:
    map_runs, loop_runs = site.list_browsable_runs()
    return render_page(
        "runs", runs=site.list_runs(), predict_kinds=_PREDICT_KINDS, browsable_runs=map_runs + loop_runs
    )


@router.get("/report")
def render_report_page(run: str, site: SiteDependency) -> HTMLResponse:
    try:
        content = site.models.get_run(run).directory.read(REPORT_FILE_NAME)
    except FileNotFoundError:
        raise HTTPException(404, "This run has no report. Create one with `loopcast report`.") from None
    except InputError as error:
        raise HTTPException(404, remove_paths(str(error), site.store.directory.url)) from None
    return HTMLResponse(content, headers={"Content-Security-Policy": _REPORT_POLICY})


@router.get("/query")
def render_query_page(site: SiteDependency) -> HTMLResponse:
    tables = {"runs": RUNS.names} | {name: ["run", *schema.names] for name, schema in TABLES.items()}
    return render_page("query", examples=load_example_queries(), tables=tables, limits=site.limits)


@router.get("/docs")
def render_api_page(request: Request, site: SiteDependency) -> HTMLResponse:
    needs_token = site.access.token is not None
    return render_page("docs", api=request.app.openapi(), url=request.base_url, needs_token=needs_token)


@router.get("/login")
def render_login_page(next_url: Annotated[str, Query(alias="next")] = "./") -> HTMLResponse:
    return render_page("login", is_rejected=False, next=next_url)


@router.post("/login")
def submit_login(
    request: Request,
    site: SiteDependency,
    token: Annotated[str, Form()] = "",
    next_url: Annotated[str, Form(alias="next")] = "./",
) -> Response:
    """Set the session cookie, and redirect to `next` if that is a page of this app."""
    if not site.access.is_token(token.encode()):
        return render_page("login", 401, is_rejected=True, next=next_url)
    response = RedirectResponse(next_url if _RELATIVE_PAGE_URL.fullmatch(next_url) else "./", 303)
    response.set_cookie(*site.access.cookie, httponly=True, secure=request.url.scheme == "https")
    return response
