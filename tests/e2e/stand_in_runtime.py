"""Stand-ins for a CRI runtime and for Docker, whose containers are cgroups of a test's own."""

import contextlib
import http.server
import json
import secrets
import socketserver
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc

from harness import puppet
from test_targets import inside

POD_SLICE = "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod207aaad1_659f.slice"
RUNNING, EXITED = 1, 2


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def field(number, value):
    """A field of a protobuf message, by the numbers of the CRI's api.proto."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


class StandIn:
    def __init__(self, folder, top):
        self.top, self.sockets = top, {"cri": folder / "cri.sock", "docker": folder / "docker.sock"}
        self.environment = {"CONTAINER_RUNTIME_ENDPOINT": f"unix://{self.sockets['cri']}",
                            "DOCKER_HOST": f"unix://{self.sockets['docker']}"}
        self.pods, self.containers, self.dockers = [], [], []
        self.listings, self.reply = 0, None
        self.answering = threading.Event()
        self.answering.set()

    def describe_pod(self, container_id, pod, container="server", namespace="shop", labels={},
                     state=RUNNING):
        pod_id = secrets.token_hex(32)
        entries = [field(5, field(1, key) + field(2, value)) for key, value in labels.items()]
        self.pods.append(field(1, pod_id) + field(2, field(1, pod) + field(3, namespace)) +
                         b"".join(entries))
        self.containers.append(field(1, container_id) + field(2, pod_id) +
                               field(3, field(1, container)) + field(6, state))

    def describe_docker(self, container_id, name, labels=None):
        self.dockers.append({"Id": container_id, "Names": ["/linked/alias", f"/{name}"],
                             "Labels": labels})

    @contextlib.contextmanager
    def process(self, program, group):
        """`group` may hold {id}. The puppet gets that id, which no list has yet."""
        container_id = secrets.token_hex(32)
        folder = self.top / group.format(id=container_id)
        folder.mkdir(parents=True)
        with puppet(*inside(folder, program)) as target:
            target.id = container_id
            yield target

    @contextlib.contextmanager
    def pod(self, program, pod, group=POD_SLICE + "/crio-{id}.scope", **description):
        with self.process(program, group) as target:
            self.describe_pod(target.id, pod, **description)
            yield target

    @contextlib.contextmanager
    def docker(self, program, name, labels=None, group="system.slice/docker-{id}.scope"):
        with self.process(program, group) as target:
            self.describe_docker(target.id, name, labels)
            yield target

    def list_containers(self, request, context):
        self.listings += 1
        self.answering.wait()
        return self.reply or b"".join(field(1, entry) for entry in self.containers)

    def list_pods(self, request, context):
        return b"".join(field(1, entry) for entry in self.pods)

    @contextlib.contextmanager
    def serving_cri(self):
        methods = {"ListContainers": self.list_containers, "ListPodSandbox": self.list_pods}
        server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler(
            "runtime.v1.RuntimeService",
            {name: grpc.unary_unary_rpc_method_handler(call) for name, call in methods.items()})])
        server.add_insecure_port(f"unix:{self.sockets['cri']}")
        server.start()
        try:
            yield
        finally:
            self.answering.set()
            server.stop(0).wait()

    @contextlib.contextmanager
    def serving_docker(self):
        stand_in = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response_only(200 if self.path == "/containers/json" else 404)
                self.end_headers()
                self.wfile.write(stand_in.reply or json.dumps(stand_in.dockers).encode())

        with socketserver.UnixStreamServer(str(self.sockets["docker"]), Handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.02]).start()
            try:
                yield
            finally:
                server.shutdown()
