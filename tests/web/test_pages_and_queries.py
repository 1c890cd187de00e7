import re

import pytest

from loopcast.store.examples import load_example_queries
from loopcast.store.store import Store
from support.serving import start_server
from support.web import MARKUP

PAGES = ["/", "/browse", "/runs", "/query", "/docs", "/login"]


def post_query(client, sql, **options):
    return client.post("/api/query", json={"sql": sql, **options})


def test_run_list_has_states_and_no_paths(client):
    response = client.get("/api/runs")
    states = {row["run"]: row["state"] for row in response.json()}
    assert states == dict.fromkeys(["demo", "demo-pairs", "bare", MARKUP], "finished") | {"broken": "failed"}
    assert "loops.bedpe:3" in response.text
    assert "secret" not in response.text


@pytest.mark.parametrize("page", PAGES)
def test_pages_escape_names_and_load_only_local_files(client, page):
    response = client.get(page)
    assert "<img src=x" not in response.text and "<b>" not in response.text
    assert "default-src 'self'" in response.headers["Content-Security-Policy"]
    for link in re.findall(r'(?:src|href)="([^"#]+)"', response.text):
        assert "//" not in link
        assert client.get(link.replace("&amp;", "&")).status_code == 200


def test_empty_store_suggests_the_demo(tmp_path):
    with start_server(tmp_path / "absent") as client:
        assert client.get("/api/runs").json() == []
        assert all("loopcast demo" in client.get(page).text for page in ("/", "/runs"))


def test_report_is_sandboxed(client, store_path):
    response = client.get("/report", params={"run": MARKUP})
    assert response.content == Store(store_path).run(MARKUP).directory.read("report.html")
    policy = response.headers["Content-Security-Policy"]
    assert policy.startswith("sandbox ") and "allow-same-origin" not in policy
    missing = client.get("/report", params={"run": "../../pairs.tsv"})
    assert missing.status_code == 404 and store_path.name not in missing.text


def test_api_page_lists_every_endpoint(client):
    paths = client.get("/openapi.json").json()["paths"]
    page = client.get("/docs").text
    assert {"/api/runs", "/api/predict"} <= set(paths)
    assert all(f"<code>{path}</code>" in page for path in paths)


def test_query_matches_store_query(client, store_path):
    sql = next(iter(load_example_queries().values()))
    expected = Store(store_path).query(sql)
    result = post_query(client, sql).json()
    assert result["columns"] == list(expected.columns)
    assert [row["value"] for row in result["rows"]] == expected["value"].tolist()
    assert not result["truncated"]


def test_query_download_escapes_formulas(client):
    response = post_query(client, """select run as "=a" from runs where run like '=%'""", format="csv")
    assert [line.lstrip('"')[:3] for line in response.text.splitlines()] == ["'=a", "'=1"]


@pytest.mark.parametrize(
    "sql",
    [
        "",
        "selec 1",
        "drop view runs",
        "create table t as pivot runs on kind",
        "from read_text('{}/pairs.tsv')",
    ],
)
def test_only_select_on_store_tables_is_allowed(client, store_path, sql):
    response = post_query(client, sql.format(store_path))
    assert (response.status_code, response.json()["field"]) == (400, "sql")


def test_long_result_is_truncated_or_rejected(limited_client):
    result = post_query(limited_client, "from range(1000000000000)", rows=1000).json()
    assert (len(result["rows"]), result["truncated"]) == (20, True)
    assert "20 rows" in post_query(limited_client, "from range(21)", format="csv").json()["detail"]
    assert "0.01 MB" in post_query(limited_client, "select repeat('x', 20000)").json()["detail"]


@pytest.mark.parametrize(
    ("limit", "sql", "expected_message"),
    [
        ({"query_seconds": 0.5}, "select sum(hash(range)) from range(1000000000000)", "0.5 s"),
        (
            {"query_memory_bytes": 400_000_000, "query_seconds": 100},
            "select repeat('x', 1000000000)",
            "0.4 GB",
        ),
    ],
)
def test_query_is_stopped_at_resource_limits(store_path, limit, sql, expected_message):
    with start_server(store_path, limits=limit) as client:
        assert f"stopped at the limit of {expected_message}" in post_query(client, sql).json()["detail"]


def test_every_api_field_has_a_description(client):
    schema = client.get("/openapi.json").json()
    fields = [
        (f"{name}.{field}", properties)
        for name, model in schema["components"]["schemas"].items()
        for field, properties in model.get("properties", {}).items()
    ]
    for path, methods in schema["paths"].items():
        for operation in methods.values():
            fields += [(f"{path} {item['name']}", item) for item in operation.get("parameters", [])]
    assert [name for name, properties in fields if not properties.get("description")] == []
