"""What a real S3 server cannot be made to do on demand, from a scripted one on loopback."""

import contextlib
import http.server
import ssl
import threading
import urllib.parse

import pytest

import synthetic
from aws import make_certificate
from bench.seaweed import KEY_ID, SECRET, isolated_environment, write_credentials
from harness import DATA, bpfprof, fake_clock, refusal, report

pytestmark = pytest.mark.format
PROFILE = (DATA / "version-1.bpfprof").read_bytes()
TOKEN = "token+/=" * 250


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self)
        self.query = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query))
        if not self.server.replies:
            return
        status, body, *length = self.server.replies.pop(0)
        self.send_response(status)
        self.send_header("Content-Length", *length or [len(body)])
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path):
    """Gives its `replies` in turn, and then hangs up on everyone."""
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.replies, server.requests = [], []
        server.keys = write_credentials(tmp_path / "keys")
        server.env = isolated_environment(tmp_path) | {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
            "AWS_SHARED_CREDENTIALS_FILE": str(server.keys)}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def page(*keys, token=None):
    return 200, "".join([
        "<ListBucketResult>", *(f"<Contents><Key>{key}</Key></Contents>" for key in keys),
        f"<IsTruncated>true</IsTruncated><NextContinuationToken>{token}</NextContinuationToken>"
        if token is not None else "", "</ListBucketResult>"]).encode()


def merge(server, *options, command=bpfprof, url="s3://fleet", **more):
    """The empty configuration keeps this machine's own out of it."""
    return command("merge", url, "-o", server.keys.with_name("sum.bpfprof"), "--config",
                   "/dev/null", *options, env=server.env, **more)


def test_empty_and_overlapping_pages(server):
    server.replies += [page("a.bpfprof", token="1/+="), page(token="2"), page("a.bpfprof"),
                       (200, PROFILE)]
    assert "2 captures" in merge(server).stderr
    assert [request.query.get("continuation-token") for request in server.requests] == [
        None, "1/+=", "2", None]


def test_listings_skip_what_is_not_selected(server):
    old = "20200101T000000Z_1s_1-1.bpfprof"
    server.replies += [page(f"db/a1/{old}", token="1"), page(f"web/a1/{old}", token="2"), page()]
    assert "no such profile" in merge(server, "--unit", "web", "--since", "1h", command=refusal)
    first, second = (request.query["start-after"] for request in server.requests[1:])
    assert first == "db/a1/~" and second > "web/a1/2025"


def test_passing_faults_are_retried(server):
    server.replies += [(503, b""), page("a.bpfprof"), (200, PROFILE[:99], len(PROFILE)),
                       (429, b""), (200, PROFILE)]
    assert "2 captures" in merge(server).stderr


def error(status, code):
    return status, f"<Error><Code>{code}</Code></Error>".encode()


def hurry(server, times):
    """Makes bpfprof's clocks, and its waits, run that many times as fast."""
    server.env |= fake_clock(FAKETIME=f"+0 x{times}")


def test_a_slow_down_is_outlasted(server):
    hurry(server, 10)
    server.replies += [page("a.bpfprof"), error(400, "RequestTimeout"), error(500, "InternalError"),
                       *[error(503, "SlowDown")] * 3, (200, PROFILE)]
    assert "2 captures" in merge(server, "-k").stderr


@pytest.mark.parametrize("replies, cause", [
    ([error(503, "SlowDown")] * 100, "503 SlowDown; it kept doing so"),
    ([error(400, "ExpiredToken")], "400 ExpiredToken; check the credentials"),
    ([error(403, "AccessDenied")], "403 AccessDenied"), ([error(404, "NoSuchKey")], "NoSuchKey"),
    ([(200, synthetic.compress(b"\x08\x63"))], "use a newer one")])
def test_only_a_damaged_object_is_skipped(server, replies, cause):
    hurry(server, 50)
    server.replies += [page("a.bpfprof", "b.bpfprof"), (200, PROFILE), *replies]
    assert cause in merge(server, "-k", command=refusal)
    assert not server.keys.with_name("sum.bpfprof").exists()
    assert len(server.requests) < 40


def test_a_skipped_object_is_a_loss(server):
    server.replies += [page("a.bpfprof", "b.bpfprof"), (200, PROFILE), (200, PROFILE[:99])]
    assert "skipped" in merge(server, "-k").stderr
    assert report(server.keys.with_name("sum.bpfprof"))["losses"]["unreadable_profiles"] == 1


def test_a_server_that_goes_away_gives_no_partial_sum(server):
    server.replies += [page("a.bpfprof", "b.bpfprof"), (200, PROFILE)]
    assert "check the server at http://127.0.0.1" in merge(server, "-k", command=refusal)
    assert not server.keys.with_name("sum.bpfprof").exists()


@pytest.mark.parametrize("replies, cause", [
    ([page(token="1"), page(token="2"), page(token="1")], "repeats a page"),
    ([page("a.bpfprof", token="")], "no S3 listing"),
    ([(200, page("a.bpfprof")[1][:-5])], "no S3 listing"),
    ([(200, b"<html>Welcome</html>")], "no S3 listing"),
    ([(200, b"")], "no S3 listing"),
    ([(200, b"<a>" * 100000)], "no S3 listing"),
    ([(200, b" " * (17 << 20))], "limit of 16 MiB"),
    ([(307, b"")], "307; check the endpoint and the region"),
    ([(403, b"<Error><Code>RequestTimeTooSkewed</Code></Error>")], "set this machine's clock"),
    ([(403, f"<Error><Code>{KEY_ID}</Code><Message>{SECRET}</Message></Error>".encode())],
     "answered 403; check the credentials")])
def test_bad_replies(server, replies, cause):
    server.replies += replies
    assert cause in merge(server, command=refusal)
    assert len(server.requests) == len(replies)


def test_credentials_as_people_save_them(server):
    server.keys.write_bytes((
        "\ufeff[default]\r\naws_access_key_id=OTHER\r\n\r\n[ CI ]\r\n; temporary\r\n"
        f"  AWS_ACCESS_KEY_ID = {KEY_ID}  \r\n  aws_secret_access_key={SECRET}\r\n"
        f"region = x\r\naws_session_token = {TOKEN}").encode())
    server.env |= {"AWS_PROFILE": "ci", "AWS_REGION": "eu-west-1"}
    server.replies += [page("a.bpfprof"), (200, PROFILE)]
    merge(server)
    headers = server.requests[0].headers
    assert headers["x-amz-security-token"] == TOKEN and SECRET not in str(headers)
    for part in f"Credential={KEY_ID}/", "/eu-west-1/s3/", ";x-amz-security-token":
        assert part in headers["Authorization"]


@pytest.mark.parametrize("text, cause", [
    (f"{KEY_ID} {SECRET}", "keys:1: expected"), (f"{KEY_ID}:{SECRET}", "lacks a key"),
    (f'aws_secret_access_key = "{SECRET}"', "keys:1: the value has a space, a quote"),
    (None, "cannot read the S3 credentials")])
def test_bad_credentials_are_not_shown(server, text, cause):
    server.keys.write_text(text) if text else server.keys.unlink()
    message = merge(server, command=refusal)
    assert cause in message and SECRET not in message and KEY_ID not in message
    assert not server.requests


@pytest.mark.parametrize("line, cause", [
    (f"endpoint = http://{KEY_ID}:{SECRET}@127.0.0.1", "not a server's address"),
    ("endpoint = 127.0.0.1:8333", "not a server's address"),
    (f"to = s3://{KEY_ID}:{SECRET}@fleet", "write s3://BUCKET/PREFIX"),
    ("to = s3://fleet", "add an endpoint"), (f"credentials = {SECRET}", "give its full path"),
    (f"region = {SECRET}", "like eu-west-1"), (f"secret = {SECRET}", "has no key 'secret'")])
def test_bad_configuration(tmp_path, line, cause):
    (tmp_path / "conf").write_text(f"[upload]\n{line}\n")
    message = refusal("daemon", "--check", "--config", tmp_path / "conf")
    assert "conf:2: " in message and cause in message and SECRET not in message


def test_usage(server):
    assert "s3://BUCKET/PREFIX" in merge(server, url="s3://", command=refusal, status=2)
    assert "--sample" in merge(server, "--sample=-1", command=refusal, status=2)
    assert "--sample" in merge(server, "--sample=1", url=DATA, command=refusal, status=2)
    server.env["AWS_ENDPOINT_URL"] = ""
    assert "no S3 server is named" in merge(server, command=refusal)


def test_certificates_are_checked(server, tmp_path):
    certificate = make_certificate(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.env["AWS_ENDPOINT_URL"] = f"https://127.0.0.1:{server.server_port}"
    server.replies += [page("a.bpfprof"), (200, PROFILE)]
    assert "is not trusted" in merge(server, command=refusal)
    assert not server.requests
    server.env["AWS_CA_BUNDLE"] = str(certificate)
    assert "2 captures" in merge(server).stderr
