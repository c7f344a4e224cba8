"""Where keys come from, and how requests are signed, against stand-ins for AWS on loopback."""

import contextlib
import datetime
import json
import os
import re
import secrets
import shlex
import threading
import time
from urllib.parse import parse_qsl, unquote

import pytest

import aws
from bench.cache import conda
from bench.seaweed import isolated_environment, write_credentials
from harness import (BPFPROF, DATA, TIMEOUT, bpfprof, refusal, require_root, run, started, tool,
                     wait_until)
from service import Service

PROFILE = (DATA / "version-1.bpfprof").read_bytes()
ROLE = "arn:aws:iam::123456789012:role/profiles+ci"
KINDS = ["web", "pod", "process"]
ASSUMED = """<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">
  <AssumeRoleWithWebIdentityResult>
    <AssumedRoleUser><AssumedRoleId>AROA1:a</AssumedRoleId></AssumedRoleUser>
    <Credentials>
      <SessionToken>{Token}</SessionToken><SecretAccessKey>{SecretAccessKey}</SecretAccessKey>
      <Expiration>{Expiration}</Expiration><AccessKeyId>{AccessKeyId}</AccessKeyId>
    </Credentials>
  </AssumeRoleWithWebIdentityResult>
  <ResponseMetadata><RequestId>1</RequestId></ResponseMetadata>
</AssumeRoleWithWebIdentityResponse>"""
# A credential_process that gets its answer from the test. bash is its own HTTP client.
HELPER = r"""#!/bin/bash
exec 3<>"/dev/tcp/127.0.0.1/$1"
printf 'GET /process HTTP/1.0\r\n\r\n' >&3
sed '1,/^\r$/d' <&3 | tee /dev/stderr
"""


class Cloud:
    """A bucket, with STS, a pod identity agent and a helper that all give out keys to it."""

    def __init__(self, folder):
        self.folder, self.bucket = folder, aws.Bucket()
        self.bucket.objects["a.bpfprof"] = PROFILE
        self.first_lifetime, self.failure = 3600, None
        self.expiries, self.secrets, self.asked = {}, [], []
        self.token_file = folder / "token"
        self.rotate_token()

    def rotate_token(self):
        self.token = f"ey+/={secrets.token_urlsafe(900)}"
        self.secrets.append(self.token)
        (self.folder / "new").write_text(self.token + "\n")
        (self.folder / "new").replace(self.token_file)

    def issue(self):
        """Each token works only once, so a client that does not read it again is refused."""
        self.rotate_token()
        key_id, secret, token = f"ASIA{len(self.expiries):08}", secrets.token_hex(20), "+/=" * 400
        expiry = self.expiries[key_id] = time.time() + (
            3600 if self.expiries else self.first_lifetime)
        self.bucket.keys[key_id] = secret, token
        self.secrets += [key_id, secret, token]
        stamp = datetime.datetime.fromtimestamp(expiry, datetime.timezone.utc).isoformat()
        return {"AccessKeyId": key_id, "SecretAccessKey": secret, "Token": token,
                "Expiration": stamp.replace("+00:00", "Z")}

    def __call__(self, request):
        if request.path.startswith("/fleet"):
            key_id = re.search(r"Credential=(\w+)", request.headers["Authorization"])[1]
            if time.time() >= self.expiries.get(key_id, float("inf")):
                return 400, "<Error><Code>ExpiredToken</Code></Error>"
            return self.bucket(request)
        self.asked.append(request)
        if self.failure:
            return self.failure() if callable(self.failure) else self.failure
        if request.path == "/process":
            keys = self.issue()
            return 200, json.dumps({"Version": 1, "SessionToken": keys.pop("Token"), **keys})
        if request.path == "/v1/credentials":
            if request.headers["Authorization"] != self.token:
                return 400, "Service account token cannot be empty"
            return 200, json.dumps({"AccountId": "123456789012", **self.issue()})
        form = dict(parse_qsl(request.body.decode()))
        assert re.fullmatch(r"[\w+=,.@-]{2,64}", form.pop("RoleSessionName"))
        if form != {"Action": "AssumeRoleWithWebIdentity", "Version": "2011-06-15",
                    "RoleArn": ROLE, "WebIdentityToken": self.token}:
            return 403, "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>"
        return 200, ASSUMED.format(**self.issue())

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path

    def use(self, kind):
        if kind == "web":
            self.env |= {"AWS_ROLE_ARN": ROLE, "AWS_WEB_IDENTITY_TOKEN_FILE": str(self.token_file),
                         "AWS_ENDPOINT_URL_STS": self.server.url}
        elif kind == "pod":
            self.env |= {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{self.server.url}/v1/credentials",
                         "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": str(self.token_file)}
        else:
            helper = self.write("my helper", HELPER)
            helper.chmod(0o755)
            self.use_command(f'"{helper}" {self.server.server_port}')

    def use_command(self, command):
        return self.write(".aws/config", f"[default]\ncredential_process = {command}\n")

    def merge(self, command=bpfprof, url="s3://fleet"):
        result = command("merge", url, "-o", self.folder / "sum", "--config", "/dev/null",
                         env=self.env)
        self.check_secrecy(getattr(result, "stderr", result))
        return result

    def check_secrecy(self, text):
        assert not [secret for secret in self.secrets if secret in text]


@pytest.fixture
def cloud(tmp_path):
    cloud = Cloud(tmp_path)
    with aws.serving(cloud) as cloud.server:
        cloud.env = isolated_environment(tmp_path) | {"AWS_ENDPOINT_URL": cloud.server.url}
        yield cloud


@pytest.mark.parametrize("version", [None, "8.14", "8.23"])
def test_signatures_do_not_depend_on_libcurl(cloud, version):
    write_credentials(cloud.write(".aws/credentials", ""))
    if version:
        tool("micromamba")
        cloud.env["LD_PRELOAD"] = str(conda(f"libcurl={version}") / "lib/libcurl.so.4")
        watched = cloud.env | {"LD_DEBUG": "bindings", "LD_BIND_NOW": "1"}
        loaded = bpfprof("--version", env=watched).stderr
        assert re.search(r"libcurl\.so\.4 .*`curl_global_init'", loaded)
    for name in "web%40a.service/b", "é +=&*~:?#", "x/../y", "x//y":
        cloud.bucket.objects[f"a b+é/{name}.bpfprof"] = PROFILE
    assert "8 captures" in cloud.merge(url="s3://fleet/a b+é").stderr

    with uploading(cloud) as service:
        service.wait_for("uploads_total", 1)


@pytest.mark.format
@pytest.mark.parametrize("kind", KINDS)
def test_keys_are_asked_for_once(cloud, kind):
    cloud.use(kind)
    cloud.bucket.objects |= {f"{number}.bpfprof": PROFILE for number in range(20)}
    assert "42 captures" in cloud.merge().stderr
    assert len(cloud.asked) == 1 and set(cloud.bucket.users) == set(cloud.expiries)


def test_a_profile_may_name_a_web_identity(cloud):
    cloud.write(".aws/config", f"[default]\nregion = x\n[profile ci]\r\ns3 =\n  a = b\n"
                f"role_arn={ROLE}\nweb_identity_token_file = {cloud.token_file}\n"
                "role_session_name = builder")
    cloud.env["AWS_PROFILE"] = "ci"
    cloud.merge()
    assert b"&RoleSessionName=builder&" in cloud.asked[0].body


def test_the_order_of_sources(cloud):
    for kind, path in ("pod", "/v1/credentials"), ("web", "/"), ("process", "/process"):
        cloud.use(kind)
        cloud.merge()
        assert [request.path for request in cloud.asked] == [path]
        cloud.asked.clear()
    keys = cloud.issue()
    cloud.env |= {"AWS_ACCESS_KEY_ID": keys["AccessKeyId"], "AWS_SESSION_TOKEN": keys["Token"]}
    assert "set both AWS_ACCESS_KEY_ID and" in cloud.merge(refusal)
    cloud.env["AWS_SECRET_ACCESS_KEY"] = f'"{keys["SecretAccessKey"]}"'
    assert "a quote" in cloud.merge(refusal)
    cloud.env["AWS_SECRET_ACCESS_KEY"] = keys["SecretAccessKey"] + "\r\n"
    cloud.merge()
    assert cloud.bucket.users[-1] == keys["AccessKeyId"]
    write_credentials(cloud.folder / ".aws/credentials")
    cloud.merge()
    assert cloud.bucket.users[-1] != keys["AccessKeyId"]
    cloud.env["AWS_SHARED_CREDENTIALS_FILE"] = "/dev/null"
    cloud.merge()
    assert cloud.bucket.users[-1] == keys["AccessKeyId"] and not cloud.asked


def test_an_agents_token_may_be_in_the_environment_and_passes_no_proxy(cloud):
    cloud.use("pod")
    del cloud.env["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"]
    with aws.serving(lambda request: (403, "")) as proxy:
        cloud.env |= {"AWS_CONTAINER_AUTHORIZATION_TOKEN": cloud.token, "http_proxy": proxy.url}
        cloud.merge(refusal)
    assert cloud.expiries and all("/fleet" in request.path for request in proxy.requests)


def test_sts_over_tls(cloud):
    cloud.use("web")
    certificate = aws.make_certificate(cloud.folder)
    with aws.serving(cloud, certificate) as sts:
        cloud.env["AWS_ENDPOINT_URL_STS"] = sts.url
        assert "certificate is not trusted" in cloud.merge(refusal) and not cloud.asked
        cloud.env["AWS_CA_BUNDLE"] = str(certificate)
        cloud.merge()


@pytest.mark.parametrize("kind", KINDS)
def test_no_secret_is_in_a_command_line_an_environment_or_a_url(cloud, kind):
    cloud.use(kind)
    trace = cloud.folder / "trace"
    run(tool("strace"), "-fv", "-s9999", "-o", trace, "-e", "trace=execve", BPFPROF, "list",
        "s3://fleet", "--config", "/dev/null", env=cloud.env)
    assert "execve(" in trace.read_text() and cloud.expiries
    cloud.check_secrecy(trace.read_text())
    cloud.check_secrecy(unquote(" ".join(request.path for request in cloud.server.requests)))


def test_with_nothing_named_nothing_is_asked(cloud):
    """In a network of loopback alone, no connection is even attempted."""
    require_root()
    trace = cloud.folder / "trace"
    result = run("unshare", "--net", tool("strace"), "-f", "-o", trace, "-e", "trace=%network",
                 BPFPROF, "list", "s3://fleet", "--config", "/dev/null", env=cloud.env, status=1)
    assert "cannot read the S3 credentials" in result.stderr
    assert "exited with 1" in trace.read_text()
    assert not re.search(r"connect\(|sendto\(", trace.read_text())


@contextlib.contextmanager
def uploading(cloud):
    """A service that profiles a busy shell, and uploads a window each second."""
    service = Service(cloud.folder)
    service.configure(f"[upload]\nto = s3://fleet/up\nendpoint = {cloud.server.url}")
    run("cp", "/bin/sh", service.programs)
    with (service.running(env=dict.fromkeys(os.environ, "") | cloud.env),
          started(service.programs / "sh", "-c", "while :; do :; done")):
        yield service
    cloud.check_secrecy(service.log() + service.metrics_file.read_text())


@pytest.mark.parametrize("kind", KINDS)
def test_the_service_renews_keys_before_they_expire(cloud, kind):
    cloud.use(kind)
    cloud.first_lifetime = 4
    with uploading(cloud) as service:
        wait_until(lambda: cloud.bucket.users.count("ASIA00000001") >= 2, "uploads with new keys")
    assert len(cloud.asked) == 2 and service.metric("upload_errors_total") == 0


def test_old_keys_serve_while_they_last_and_no_window_is_lost(cloud):
    cloud.use("pod")
    cloud.first_lifetime = 6
    with uploading(cloud) as service:
        wait_until(lambda: cloud.bucket.users, "an upload")
        cloud.failure = 403, ""
        service.wait_for_log("the old keys serve for now")
        service.wait_for_log("trying again")
        cloud.failure = None
        service.wait_for_log("uploads work again")
    assert "ExpiredToken" not in service.log() and not list(service.store.rglob("*.pending"))


@pytest.mark.parametrize("kind", ["pod", "process"])
def test_a_source_that_hangs_does_not_hold_up_a_stop(cloud, kind):
    cloud.use(kind)
    released = threading.Event()
    cloud.failure = lambda: (released.wait(TIMEOUT), (500, ""))[1]
    with uploading(cloud) as service:
        wait_until(lambda: cloud.asked, "a request for keys")
    released.set()
    assert "there is no time left" in service.log() and list(service.store.rglob("*.pending"))


def answer(**fields):
    return 200, json.dumps({"Version": 1, "AccessKeyId": "A", "SecretAccessKey": "HUSH", **fields})


@pytest.mark.format
@pytest.mark.parametrize("kind, failure, cause, requests", [
    ("web", (400, "<ErrorResponse><Error><Code>InvalidIdentityToken</Code><Message>HUSH</Message>"
                  "</Error></ErrorResponse>"), "400 InvalidIdentityToken; check the role", 1),
    ("web", (307, "", ("Location", "/elsewhere")), "answered 307", 1),
    ("web", (500, "HUSH"), "500; try again later", 3),
    ("web", (200, "<html>HUSH</html>"), "lacks an AccessKeyId", 1),
    ("pod", (403, "HUSH"), "associated with a role", 1),
    ("pod", (200, '{"SecretAccessKey": "HUSH'), "no JSON object", 1),
    ("pod", (200, "[" * 100_000), "no JSON object", 1),
    ("pod", (200, " " * (2 << 20)), "over 1 MiB", 1),
    ("pod", answer(Token="a\r\nHUSH: b"), "a character that no key has", 1),
    ("process", answer(Version=2), '"Version": 1', 1),
    ("process", answer(Expiration="HUSH"), "not a time", 1),
    ("process", answer(Expiration=1700000000), "not a time", 1),
    ("process", answer(Expiration="2020-01-01T00:00:00+02:00"), "check this machine's clock", 1),
    ("process", (200, " " * (2 << 20)), "over 1 MiB", 1)], ids=lambda value: str(value)[:20])
def test_a_bad_answer_is_named_and_not_shown(cloud, kind, failure, cause, requests):
    cloud.use(kind)
    cloud.failure = failure
    message = cloud.merge(refusal)
    assert "cannot get S3 credentials from the " in message and cause in message
    assert "HUSH" not in message and len(cloud.asked) == requests == len(cloud.server.requests)


@pytest.mark.format
@pytest.mark.parametrize("command, cause", [
    ("/missing/HUSH", "cannot be started"), ('echo "HUSH', "quotes do not match"),
    ("sh -c 'echo HUSH >&2;exit 3'", "status 3"), ("sh -c 'kill $$' HUSH", "signal 15"),
    ("echo HUSH", "no JSON object"), ("yes HUSH", "over 1 MiB")])
def test_a_bad_process_is_named_and_not_shown(cloud, command, cause):
    cloud.use_command(command)
    message = cloud.merge(refusal)
    assert cause in message and ".aws/config" in message and "HUSH" not in message


def test_a_process_may_give_lasting_keys_and_leave_a_child(cloud):
    cloud.bucket.keys["A"] = "HUSH", None
    keys = cloud.write("keys.json", answer(SessionToken=None)[1])
    # The child holds the pipe for as long as bpfprof runs.
    script = f"cat {keys} && (tail --pid $PPID -f /dev/null &)"
    config = cloud.use_command(f"sh -c {shlex.quote(script)}")
    cloud.merge()
    config.chmod(0o666)
    assert "chmod o-w" in cloud.merge(refusal)


@pytest.mark.format
@pytest.mark.parametrize("kind, change, cause", [
    ("web", {"AWS_ROLE_ARN": ""}, "set AWS_ROLE_ARN too"),
    ("web", {"AWS_WEB_IDENTITY_TOKEN_FILE": "HUSH"}, "cannot read the token's file"),
    ("web", {"AWS_ENDPOINT_URL_STS": "http://a:HUSH@127.0.0.1"}, "not a server's address"),
    ("pod", {"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": "/dev/null"}, "holds no token"),
    ("pod", {"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": "",
             "AWS_CONTAINER_AUTHORIZATION_TOKEN": "a\nHUSH: b"}, "more than one line")])
def test_a_bad_environment_is_named(cloud, kind, change, cause):
    cloud.use(kind)
    cloud.env |= change
    message = cloud.merge(refusal)
    assert cause in message and "HUSH" not in message and not cloud.server.requests


def test_a_profile_that_is_not_supported_gives_way_to_no_other_identity(cloud):
    cloud.use("pod")
    cloud.write(".aws/config", f"[default]\nrole_arn = {ROLE}\nsource_profile = other\n")
    assert "aws configure export-credentials" in cloud.merge(refusal) and not cloud.asked
