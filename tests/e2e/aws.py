"""Stand-ins for AWS on loopback, written from its documentation."""

import contextlib
import hashlib
import hmac
import http.server
import re
import ssl
import threading
from urllib.parse import parse_qsl, quote, unquote, urlsplit
from xml.sax.saxutils import escape

from bench.seaweed import KEY_ID, SECRET
from harness import run, tool


def make_certificate(folder):
    """One file that holds a key, and its certificate for localhost."""
    path = folder / "localhost.pem"
    run(tool("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
        "-noenc", "-subj", "/CN=test", "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1",
        "-keyout", path, "-out", path)
    return path


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        status, text, *headers = self.server.answer(self)
        body = text.encode() if isinstance(text, str) else text
        self.send_response(status)
        for header in ("Content-Length", len(body)), *headers:
            self.send_header(*header)
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(body)

    do_PUT = do_POST = do_GET

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serving(answer, certificate=None):
    """`answer` takes a request, and returns a status, a body and any headers."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answer, server.requests = answer, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
            server.url = f"https://localhost:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def signature(request, scope, signed, secret):
    """Signature Version 4. S3 encodes a path once, and does not normalize it."""
    url = urlsplit(request.path)
    query = sorted((quote(name, safe=""), quote(value, safe=""))
                   for name, value in parse_qsl(url.query, keep_blank_values=True))
    canonical = "\n".join([
        request.command, quote(unquote(url.path)), "&".join(map("=".join, query)),
        *(f"{name}:{request.headers[name].strip()}" for name in signed.split(";")), "", signed,
        hashlib.sha256(request.body).hexdigest()])
    key = b"AWS4" + secret.encode()
    for text in *scope.split("/"), "\n".join([
            "AWS4-HMAC-SHA256", request.headers["x-amz-date"], scope,
            hashlib.sha256(canonical.encode()).hexdigest()]):
        key = hmac.digest(key, text.encode(), "sha256")
    return key.hex()


class Bucket:
    """Answers as the bucket "fleet", to requests that are signed with one of its `keys`."""

    def __init__(self):
        self.objects, self.users = {}, []
        self.keys = {KEY_ID: (SECRET, None)}  # From ids to secrets and session tokens.

    def refusal(self, request):
        key_id, scope, signed, given = re.fullmatch(
            r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)",
            request.headers["Authorization"]).groups()
        needed = {"host", *(name.lower() for name in request.headers if "x-amz-" in name.lower())}
        if key_id not in self.keys:
            return "InvalidAccessKeyId"
        secret, token = self.keys[key_id]
        if request.headers["x-amz-security-token"] != token:
            return "InvalidToken"
        if needed - set(signed.split(";")) or given != signature(request, scope, signed, secret):
            return "SignatureDoesNotMatch"
        self.users.append(key_id)

    def __call__(self, request):
        url = urlsplit(request.path)
        key = unquote(url.path).removeprefix("/fleet/")
        if code := self.refusal(request):
            return 403, f"<Error><Code>{code}</Code></Error>"
        if request.command == "PUT":
            self.objects[key] = request.body
            return 200, "", ("ETag", '"1"')
        if not url.query:
            return 200, self.objects[key]
        prefix = dict(parse_qsl(url.query)).get("prefix", "")
        return 200, "<ListBucketResult>{}</ListBucketResult>".format("".join(
            f"<Contents><Key>{escape(name)}</Key></Contents>"
            for name in sorted(self.objects) if name.startswith(prefix)))
