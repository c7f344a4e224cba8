"""The DaemonSet as it is shipped, in a real cluster."""

import contextlib
import json
import re

import pytest

from bench import servers
from cluster import cluster
from harness import BPFPROF, ROOT, require_root, wait_until
from sandbox import LOAD, SERVE, SERVER_IMAGE, SERVER_USER, bpfprof_image, server_image
from service import build_id
from test_container_targets import chosen, program, runtime, stopped_runtime  # noqa: F401

MANIFEST = (ROOT / "scripts/kubernetes/bpfprof.yaml").read_text()
METRICS = "/var/lib/bpfprof/metrics.prom"
# Only the configuration is changed, since a test cannot wait for a ten-minute window.
HURRIED = MANIFEST.replace("    [target", "    [daemon]\n    window = 1s\n    overhead = 10%\n"
                                          f"    [metrics]\n    file = {METRICS}\n    [target")
SERVERS = "shop/web/server"


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory):
    require_root()
    with cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


def controller(kind, name, namespace, pod, labels={}, **spec):
    labels = {"app": name[:40], **labels}
    spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
    if kind not in ("Job", "CronJob"):
        spec["selector"] = {"matchLabels": labels}
    return {"apiVersion": "batch/v1" if "Job" in kind else "apps/v1", "kind": kind,
            "metadata": {"name": name, "namespace": namespace}, "spec": spec}


def create(kubernetes, namespace, *objects):
    kubernetes.kubectl("create", "namespace", namespace)
    kubernetes.apply(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))


def test_the_api_server_takes_the_manifest_and_would_not_take_a_wrong_one(kubernetes):
    kubernetes.apply(MANIFEST)
    wrong = kubernetes.apply(MANIFEST.replace("hostPID", "hostPid"), "--dry-run=server", status=1)
    assert "hostPid" in wrong.stderr


def test_the_pods_of_real_controllers_lead_back_to_them(
        kubernetes, runtime, program, chosen):  # noqa: F811
    """No node takes these pods. Their names and labels go to a stand-in for the runtime."""
    pod = {"containers": [{"name": "server", "image": SERVER_IMAGE}], "nodeSelector": {"no": "one"}}
    once = {**pod, "restartPolicy": "Never"}
    owners = [controller("Deployment", "web-2", "names", pod, replicas=2),
              controller("Deployment", "l" * 50 + "-ng", "names", pod),
              controller("StatefulSet", "db-11", "names", pod),
              controller("ReplicaSet", "cache-v2", "names", pod),
              controller("Job", "migrate-2024", "names", once, completions=1,
                         completionMode="Indexed")]
    # What a CronJob would make, without the wait for its minute.
    create(kubernetes, "names", *owners, controller("Job", "backup-29975040", "names", once))
    pods = wait_until(lambda: len(found := kubernetes.pods("names")) == 7 and found, "the pods")
    with contextlib.ExitStack() as stack:
        pids = {"backup": set(), **{owner["metadata"]["name"]: set() for owner in owners}}
        for made in (pod["metadata"] for pod in pods):
            target = stack.enter_context(runtime.pod(program, made["name"], labels=made["labels"]))
            (owner,) = (name for name in pids if made["name"].startswith(name))
            pids[owner].add(target.pid)
        for owner, expected in pids.items():
            assert chosen("--container", f"shop/{owner}/server") == expected


def web_deployment():
    containers = [{"name": name, "image": SERVER_IMAGE, "command": command,
                   "volumeMounts": [{"name": "socket", "mountPath": "/socket"}]}
                  for name, command in (("server", SERVE), ("load", LOAD))]
    return controller("Deployment", "web", "shop", {
        "containers": containers, "volumes": [{"name": "socket", "emptyDir": {}}],
        "securityContext": {"runAsUser": SERVER_USER}, "terminationGracePeriodSeconds": 1,
    }, {"bpfprof": "on"}, replicas=2)


def test_the_daemonset_follows_a_deployment_which_is_exported_after_it_has_gone(kubernetes):
    box = kubernetes.box

    def in_daemon(*words):
        (pod,) = kubernetes.pods("bpfprof")
        container = pod["status"]["containerStatuses"][0]["containerID"].split("//")[1]
        return box.run("ctr", "--namespace=k8s.io", "tasks", "exec", "--exec-id=test", container,
                       "bpfprof", *words).stdout

    def wait_until_followed(count):
        box.wait_for("grep", f'^bpfprof_processes{{target="pods"}} {count}$', METRICS)

    def samples():
        shown = box.run(BPFPROF, "report", "--json", "--unit", SERVERS, status=None).stdout
        return sum(row["samples"] for row in json.loads(shown)["functions"]) if shown else 0

    def wait_for_samples():
        # Each pod has a server, and a shell with its load.
        wait_until_followed(6)
        before = samples()
        box.wait_until(lambda: samples() > before + 200, "samples")

    kubernetes.apply(HURRIED)
    create(kubernetes, "shop", web_deployment())
    kubernetes.start_node([server_image(box.folder), bpfprof_image()])
    wait_for_samples()
    kubernetes.kubectl("scale", "-n", "shop", "deployment/web", "--replicas=0")
    wait_until_followed(0)
    kubernetes.kubectl("patch", "-n", "shop", "deployment/web", "-p", json.dumps(
        {"spec": {"replicas": 2, "template": {"metadata": {"labels": {"release": "next"}}}}}))
    wait_for_samples()

    assert "privileges      all" in in_daemon("doctor")
    pids = box.run("pgrep", "-x", "-d", ", ", "sql_server").stdout
    shown = box.run(BPFPROF, "attach", "--pod=shop/web", "--label=release=next",
                    "--container=server", "-d", "10ms", "-o", "/dev/null").stderr
    assert shown.startswith(f"capturing processes {pids}")
    kubernetes.kubectl("delete", "-n", "shop", "deployment/web")
    box.wait_until(lambda: not kubernetes.pods("shop"), "the pods to go")

    listed = json.loads(in_daemon("list", "--json"))
    assert {row["unit"] for row in listed} == {SERVERS, "shop/web/load"}
    assert build_id(servers.sql_programs() / "sql_server") in \
        [row["build_id"] for row in listed if row["unit"] == SERVERS and row["has_binary"]]
    exported = in_daemon("export", "--unit", SERVERS, "--format=bolt", "-o", "-")
    assert len(re.findall("^1 sqlite3VdbeExec ", exported, re.M)) > 100
    assert "warning" not in box.run("sh", "-c", "cat /var/log/pods/bpfprof_*/bpfprof/0.log").stdout
