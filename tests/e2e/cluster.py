"""Kubernetes in a sandbox: a control plane, and one node with containerd and runc."""

import contextlib
import json
import secrets

from bench.cache import conda, debian_package
from harness import ROOT, run, tool
from sandbox import sandbox

KUBERNETES = "1.34"
CONTROLLERS = "deployment,replicaset,daemonset,statefulset,job,garbagecollector"
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "enableServer": False, "makeIPTablesUtilChains": False, "resolvConf": "", "failSwapOn": False,
    "cgroupsPerQOS": False, "enforceNodeAllocatable": [], "localStorageCapacityIsolation": False,
    "evictionHard": {"memory.available": "1Mi"}, "imageGCHighThresholdPercent": 100,
    "nodeStatusUpdateFrequency": "1s", "volumePluginDir": "/run/volume-plugins"}

# The kubelet insists on setting these sysctls, so it gets plain files in their place.
SET_UP_NODE = """
for name in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \\
        kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
    copy=$(mktemp -p /run)
    echo 0 >$copy
    mount --bind $copy /proc/sys/$name
done
mount -t tmpfs none /var/log
mkdir /run/cni
cp "$1" /run/cni/loopback
echo '{"cniVersion": "0.3.1", "name": "none", "type": "loopback"}' >/run/cni/none.conf
"""


class Cluster:
    def __init__(self, box):
        self.box, self.token = box, secrets.token_hex(16)

    def kubeconfig(self):
        return json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": "https://127.0.0.1:6443",
                                                      "insecure-skip-tls-verify": True}}],
            "users": [{"name": "test", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]})

    def kubectl(self, *arguments, **options):
        return self.box.run("kubectl", "--kubeconfig=kubeconfig", *arguments, **options)

    def apply(self, text, *flags, **options):
        return self.kubectl("apply", "--server-side", "--validate=strict", "--warnings-as-errors",
                            *flags, "-f", "-", input=text, **options)

    def pods(self, namespace):
        listed = self.kubectl("get", "pods", "-n", namespace, "-o", "json")
        return json.loads(listed.stdout)["items"]

    def start(self):
        box = self.box
        (box.folder / "tokens").write_text(f"{self.token},test,1,system:masters\n")
        (box.folder / "kubeconfig").write_text(self.kubeconfig())
        run(tool("openssl"), "ecparam", "-genkey", "-name", "prime256v1", "-noout",
            "-out", box.folder / "key")
        box.start("etcd", "--data-dir=/var/lib/etcd")
        box.start("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir=/run/tls",
                  "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
                  "--endpoint-reconciler-type=none", "--token-auth-file=tokens",
                  "--service-account-key-file=key", "--service-account-signing-key-file=key",
                  "--service-account-issuer=test",
                  "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition")
        box.wait_for("kubectl", "--kubeconfig=kubeconfig", "get", "--raw=/readyz")
        alone = "--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0"
        box.start("kube-controller-manager", *alone, f"--controllers={CONTROLLERS}",
                  "--flex-volume-plugin-dir=/run/volume-plugins")
        box.start("kube-scheduler", *alone)

    def start_node(self, images):
        box = self.box
        (box.folder / "kubelet.json").write_text(json.dumps(KUBELET))
        box.run("sh", "-ec", SET_UP_NODE, "sh", ROOT / "tests/e2e/cni")
        box.start_containerd()
        for image in images:
            box.run("ctr", "--namespace=k8s.io", "images", "import", image)
        box.start("kubelet", "--config=kubelet.json", "--kubeconfig=kubeconfig",
                  "--hostname-override=node")


@contextlib.contextmanager
def cluster(folder):
    tool("micromamba")
    programs = [conda(f"kubernetes-{part}={KUBERNETES}") / "bin" for part in ("server", "client")]
    with sandbox(folder, [*programs, debian_package("etcd-server") / "usr/bin"]) as box:
        started = Cluster(box)
        started.start()
        yield started
