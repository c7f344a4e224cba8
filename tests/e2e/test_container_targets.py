"""Choosing processes by container and pod, against stand-ins for the runtimes."""

import os
import shutil
import tempfile
import uuid
from pathlib import Path

import pytest

from harness import BPFPROF, attached, bpfprof, functions, puppet, refusal, run, wait_until
from service import Service, build_id
from stand_in_runtime import EXITED, POD_SLICE, StandIn
from test_servers import written_code
from test_targets import COUNT, announcement, cgroup

WEB = {"app": "web", "tier": "front", "pod-template-hash": "7d4b9c6f5"}
COMPOSED = {"com.docker.compose.project": "site", "com.docker.compose.service": "api",
            "com.docker.compose.oneoff": "False"}


@pytest.fixture
def program(build):
    return build("puppet.c")


@pytest.fixture
def stopped_runtime(monkeypatch):
    # A socket's path has to be short.
    with tempfile.TemporaryDirectory() as folder, cgroup(f"t{uuid.uuid4().hex[:20]}") as group:
        stand_in = StandIn(Path(folder), group / "inner")
        for name, value in stand_in.environment.items():
            monkeypatch.setenv(name, value)
        yield stand_in


@pytest.fixture
def runtime(stopped_runtime):
    with stopped_runtime.serving_cri(), stopped_runtime.serving_docker():
        yield stopped_runtime


@pytest.fixture
def chosen(profile):
    def pids(*arguments):
        line = announcement(*arguments, "-o", profile)
        assert line.startswith("capturing process"), line
        return {int(word.strip(",")) for word in line.split()[2:]}

    return pids


def pids_of(*targets):
    return {target.pid for target in targets}


def test_the_flags_narrow_one_another(runtime, program, chosen):
    with runtime.pod(program, "web-7d4b9c6f5-x2k8p", labels=WEB) as web, \
            runtime.pod(program, "web-7d4b9c6f5-x2k8p", labels=WEB, container="proxy") as proxy, \
            runtime.pod(program, "web-7d4b9c6f5-zzzzz", labels=WEB, namespace="test") as trial, \
            runtime.pod(program, "db", labels={"app": "db"}) as db, \
            runtime.docker(program, "server", {"app": "web"}) as plain:
        for flags, expected in [
                (["--pod", "web"], [web, proxy, trial]),
                (["--pod", " shop/web-*-x2k8p ", "--container", "server"], [web]),
                (["--namespace", "shop", "--pod", "web", "--pod", "db"], [web, proxy, db]),
                (["--label", "app=web", "--label", "!tier"], [plain]),
                (["--label", "app in (db, web),tier!=front", db.pid], [db, plain]),
                (["--container", f"cri-o://{proxy.id}", "--container", plain.id[:12].upper()],
                 [proxy, plain]),
                (["--container", "test/web/server"], [trial])]:
            assert chosen(*flags) == pids_of(*expected), flags


def test_each_runtimes_groups_are_known_and_its_helpers_are_not(runtime, program, chosen):
    with runtime.pod(program, "a") as crio, \
            runtime.pod(program, "b", POD_SLICE + "/crio-{id}.scope/container") as crun, \
            runtime.pod(program, "c", POD_SLICE + "/cri-containerd-{id}.scope") as containerd, \
            runtime.pod(program, "d", "kubepods/besteffort/pod38186edb/{id}") as cgroupfs, \
            runtime.pod(program, "e", "kubepods-pod1.slice:cri-containerd:{id}") as mixed, \
            runtime.docker(program, "server", group="docker/{id}") as docker, \
            runtime.process(program, f"{POD_SLICE}/crio-conmon-{crio.id}.scope"), \
            runtime.process(program, POD_SLICE + "/crio-{id}.scope"), \
            runtime.pod(program, "f", state=EXITED):
        assert chosen("--container", "server") == \
            pids_of(crio, crun, containerd, cgroupfs, mixed, docker)


def test_a_group_inside_a_container_belongs_to_it(runtime, program, chosen):
    with runtime.docker(program, "a") as first, runtime.docker(program, "b") as second, \
            runtime.process(program, f"system.slice/docker-{second.id}.scope/{first.id}") as inner:
        assert chosen("--container", "a") == pids_of(first)
        assert chosen("--container", "b") == pids_of(second, inner)


def test_a_users_group_is_a_containers_only_with_a_runtime_of_that_user(runtime, program, chosen):
    manager = "user.slice/user-1234.slice/user@1234.service"
    with runtime.docker(program, "a") as real, \
            runtime.process(program, f"{manager}/docker-{real.id}.scope") as named_alike, \
            runtime.process(program, f"system.slice/docker-{real.id}.scope/{manager}") as inner:
        assert chosen("--container", "a") == pids_of(real, inner)
        shutil.chown(runtime.sockets["docker"], 1234)
        assert chosen("--container", "a") == pids_of(real, inner, named_alike)


def test_attach_picks_up_the_pod_that_takes_over(runtime, program, profile):
    with runtime.pod(program, "web-7d4b9c6f5-x2k8p", labels=WEB) as first, \
            attached("--pod=web", profile, *COUNT) as capture:
        first.do("call 1"), first.send("exit 0")
        assert "waiting 30 s" in capture.stderr.readline()
        with runtime.pod(program, "web-7d4b9c6f5-bbbbb", labels=WEB) as second:
            wait_until(lambda: written_code(second.pid), "a probe")
            second.do("call 1000")
    assert functions(profile)["counted"]["entries"]["count"] == 1001


@pytest.mark.parametrize("flags, status, words", [
    (["--pod", "web", "--namespace", "x"], 1, "matches --namespace x --pod web; see with 'kubectl"),
    (["--container", "web"], 1, "matches --container web; see with 'docker ps'"),
    (["--container", "db", "--container", "bd"], 1, "matches --container bd;"),
    (["--container", "db", "--namespace", " "], 2, "--namespace is empty"),
    (["--label", "app=web,"], 2, "not a selector"),
    (["--label", "app: web"], 2, "write it like app=web")])
def test_refusals(runtime, program, profile, flags, status, words):
    with runtime.docker(program, "db"):
        assert words in refusal("attach", *flags, "-o", profile, status=status)


def test_a_runtime_that_is_away_or_talks_nonsense_is_named(stopped_runtime, profile):
    def messages():
        return bpfprof("attach", "--pod", "web", "-o", profile, status=1).stderr

    assert "No such file or directory; correct CONTAINER_RUNTIME_ENDPOINT" in messages()
    stopped_runtime.reply = b"\xff{"
    with stopped_runtime.serving_cri(), stopped_runtime.serving_docker():
        shown = messages()
    assert "cri.sock: the answer is not one of" in shown
    assert "docker.sock: the answer is no list of containers" in shown
    assert "docker.sock: nothing listens there; see that its runtime runs" in messages()


def test_the_service_files_replicas_under_their_workload(runtime, program, tmp_path):
    service = Service(tmp_path)
    service.configure(target="[target pods]\nLabel = app = web\r\n[target api]\ncontainer = api")
    with runtime.pod(program, "web-7d4b9c6f5-x2k8p", labels=WEB) as first, \
            runtime.pod(program, "web-7d4b9c6f5-x2k8p", labels=WEB, container="proxy") as proxy, \
            runtime.pod(program, "db", labels={"app": "db"}), \
            runtime.docker(program, "site-api-1", COMPOSED) as one, \
            runtime.docker(program, "site-api-2", COMPOSED), service.running():
        assert service.metric("processes") == 4
        first.do("burn 200"), proxy.do("burn-rare 200"), one.do("burn 100"), first.send("exit 0")
        wait_until(lambda: service.metric("processes") == 3, "the pod to go")
        with runtime.pod(program, "web-55c8f-bbbbb",
                         labels={**WEB, "pod-template-hash": "55c8f"}) as second:
            service.wait_for("processes", 4)
            second.do("burn-rare 200")
    assert [(row["unit"], row["build_id"]) for row in service.list()] == \
        [(unit, build_id(program)) for unit in ("shop/web/proxy", "shop/web/server", "site/api")]
    assert len(service.list("--unit", "shop/web")) == 2

    def busy(unit):
        return {function["name"] for function in service.report("--unit", unit)["functions"]
                if function["time_share"] > 0.05} & {"hot", "rare"}

    assert busy("shop/web/server") == {"hot", "rare"} and busy("*/proxy") == {"rare"}


def test_a_slow_runtime_stops_no_window_and_loses_no_process_to_a_later_target(
        runtime, program, tmp_path):
    service = Service(tmp_path)
    service.configure(target=f"[target pods]\npod = web\n[target rest]\n"
                             f"executable = {service.programs}/*")
    app = shutil.copy(program, service.programs)
    with runtime.pod(app, "other") as other, service.running():
        service.wait_for_log("rest: recording")
        runtime.answering.clear()
        with runtime.pod(app, "web") as web:
            listings = runtime.listings
            wait_until(lambda: runtime.listings > listings, "a question")
            service.wait_for("windows_total", service.metric("windows_total") + 2)
            runtime.answering.set()
            service.wait_for_log("shop/web/server: recording")
            web.do("burn 100"), other.do("burn 100")
    assert [row["unit"] for row in service.list()] == ["rest", "shop/web/server"]


def test_the_service_waits_for_a_runtime_that_starts_later(stopped_runtime, program, tmp_path):
    service = Service(tmp_path)
    service.configure(target="[target web]\nnamespace = shop")
    with stopped_runtime.pod(program, "web"), service.running():
        assert service.log().count("cri.sock: No such file") == 1
        with stopped_runtime.serving_cri():
            service.wait_for_log("shop/web/server: recording")


def test_copies_of_a_containers_files_go_only_into_a_folder_of_their_own(build, profile, tmp_path):
    root, kept = tmp_path / "root", tmp_path / "bpfprof-binaries"
    root.mkdir()
    app = shutil.copy(build("puppet.c", "-static"), root / "app")
    # As in a container, the file's path means nothing outside.
    with puppet("unshare", "--mount", "sh", "-c", f"mount --bind {root} {root} && cd {root} && "
                "pivot_root . . && exec ./app") as target:
        def capture(**options):
            with attached(target.pid, profile, "--exact=edges", "--only", "counted",
                          **options) as running:
                target.do("call 7")
            return running.messages

        kept.symlink_to(root)
        assert "exports will need --binary" in capture()
        kept.unlink(), kept.mkdir(), shutil.chown(kept, 1234)
        assert "it belongs to another user" in capture()
        assert os.listdir(root) == ["app"] and not os.listdir(kept)
        kept.rmdir()
        with tempfile.TemporaryDirectory() as small:
            cramped = ["unshare", "--mount", "sh", "-c",
                       f'mount -t tmpfs -o size={os.path.getsize(app) * 3 // 2} none {small} && '
                       'exec "$@"', "sh"]
            shown = run(*cramped, BPFPROF, "attach", target.pid, "-d", "100ms", "-o", f"{small}/a")
            assert "over half of the free space" in shown.stderr
        assert "kept 1 file" in capture(env={"SUDO_UID": "1234"})
    assert [path.name for path in kept.glob("*/*")] == [build_id(app)]
    assert {path.stat().st_uid for path in (kept, *kept.iterdir())} == {1234}
    shutil.rmtree(root)
    bpfprof("merge", profile, "-o", tmp_path / "sum.bpfprof")
    assert " counted " in bpfprof("export", tmp_path / "sum.bpfprof", "--format", "bolt",
                                  "-o", "-").stdout
    tmp_path.chmod(0o1777)
    assert "belongs to another user" in bpfprof("export", profile, "--format", "bolt", "-o", "-",
                                                status=1, env={}).stderr


def test_a_bad_selector_is_named_with_its_line(tmp_path):
    config = tmp_path / "conf"
    for text, words in [("label = a b", ":2: 'a b' is not a selector"),
                        ("label = a\nlabel = b", "join the two with a comma")]:
        config.write_text(f"[target a]\n{text}\n")
        assert words in refusal("daemon", "--check", "--config", config)
