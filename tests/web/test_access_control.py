import signal
import subprocess
import sys

import httpx
import pytest

from loopcast.core.errors import InputError
from loopcast.web.access_control import Access
from loopcast.web.error_responses import remove_paths
from support.cli import run_cli
from support.serving import start_server


@pytest.mark.parametrize(
    "options",
    [{"host": "0.0.0.0"}, {"host": ""}, {"host": "::", "token": ""}, {"allowed_hosts": ["lab.example"]}],
)
def test_non_loopback_host_requires_token(options):
    with pytest.raises(InputError, match="--token"):
        Access(**options)


@pytest.mark.parametrize(
    ("host", "allowed_on_loopback", "allowed_on_network"),
    [
        ("LOCALHOST:9000", True, True),
        ("127.0.0.1", True, True),
        ("[::1]:8000", True, True),
        ("192.0.2.7:8000", False, True),
        ("lab.example", False, True),
        ("localhost.other.example", False, False),
        ("127.0.0.1.other.example:8000", False, False),
        ("", False, False),
    ],
)
def test_allowed_host_headers(host, allowed_on_loopback, allowed_on_network):
    assert Access().is_allowed_host(host) == allowed_on_loopback
    assert Access("0.0.0.0", "secret", ["lab.example"]).is_allowed_host(host) == allowed_on_network


def test_unknown_host_header_is_rejected(limited_client):
    assert limited_client.get("/api/runs", headers={"Host": "other.example"}).status_code == 400


@pytest.mark.parametrize(
    "headers", [{"Origin": "https://other.example"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}]
)
def test_cross_site_post_is_rejected(limited_client, headers):
    assert limited_client.post("/api/query", json={"sql": "select 1"}, headers=headers).status_code == 403


def test_chunked_body_is_limited(limited_client):
    chunks = (b" " * 50_000 for _ in range(4))
    response = limited_client.post(
        "/api/predict", content=chunks, headers={"Content-Type": "application/json"}
    )
    assert response.status_code == 413


def test_token_is_required_except_for_login(tmp_path):
    with start_server(tmp_path, token="sésame") as client:
        for path in ("/", "/api/runs", "/openapi.json", "/report?run=a"):
            assert client.get(path, headers={"Authorization": "Bearer wrong"}).status_code == 401
        assert client.get("/runs", headers={"Accept": "text/html"}).headers["Location"] == "login?next=runs"
        assert client.get("/api/runs", headers={"Authorization": "Bearer sésame".encode()}).status_code == 200
        assert client.post("/login", data={"token": "wrong"}).status_code == 401
        assert client.get("/api/runs").status_code == 401
        assert "HttpOnly" in client.post("/login", data={"token": "sésame"}).headers["Set-Cookie"]
        assert client.get("/api/runs").status_code == 200


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/lab/my store has no run 'a/b'.", "The store has no run 'a/b'."),
        ("cannot read '/home/me/x.fa' or s3://bucket/key/y.bed:3", "cannot read 'x.fa' or y.bed:3"),
        ("select a / b, c/d/e", "select a / b, c/d/e"),
    ],
)
def test_paths_are_removed_from_messages(text, expected):
    assert remove_paths(text, "/lab/my store") == expected


def test_command_serves_on_loopback_until_interrupted(tmp_path):
    command = [sys.executable, "-m", "loopcast", "serve", "--store", tmp_path, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = server.stderr.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            assert httpx.get(f"{url}api/runs", timeout=60, trust_env=False).json() == []
            second_server = run_cli("serve", "--store", tmp_path, "--port", httpx.URL(url).port)
            assert second_server.code == 2 and "--port" in second_server.err
        finally:
            server.send_signal(signal.SIGINT)
        assert (server.stderr.read(), server.wait()) == ("", 0)


@pytest.mark.parametrize(
    ("arguments", "variable"), [(["--token", ""], "secret"), (["--token", " "], ""), ([], "")]
)
def test_empty_token_is_rejected(tmp_path, monkeypatch, arguments, variable):
    monkeypatch.setenv("LOOPCAST_TOKEN", variable)
    result = run_cli("serve", "--store", tmp_path, "--port", "0", *arguments)
    assert result.code == 2
    assert "LOOPCAST_TOKEN is empty" in result.err


@pytest.mark.parametrize(
    ("next_url", "expected"),
    [("report?run=a%20b", "report?run=a%20b"), ("//other.example", "./"), ("https://other.example", "./")],
)
def test_login_redirects_only_to_relative_urls(tmp_path, next_url, expected):
    with start_server(tmp_path, token="secret") as client:
        response = client.post("/login", data={"token": "secret", "next": next_url})
    assert response.headers["Location"] == expected
