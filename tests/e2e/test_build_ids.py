"""A program can claim any build id. The binary that a profile gets is still the one profiled."""

import contextlib
import hashlib
import shutil

import pytest

from harness import attached, bpfprof, puppet, refusal, wait_until
from service import Service

IDENTITY = "c0de" * 10


@pytest.fixture(scope="module")
def programs(build):
    """Two different programs with one build id. The second calls its hot function `fake`."""
    flags = f"-Wl,--build-id=0x{IDENTITY}", "-Wl,--emit-relocs"
    return {"real": build("puppet.c", *flags),
            "fake": build("puppet.c", *flags, "-O1", "-Dhot=fake")}


@pytest.fixture
def service(tmp_path, programs):
    service = Service(tmp_path)
    for name, program in programs.items():
        shutil.copy(program, service.programs / name)
    service.configure(window="1h", target="\n".join(
        f"[target {name}]\nexecutable = {service.programs}/{name}" for name in programs))
    return service


def record_both(service):
    """The fake comes first, so that its file is the first with the id."""
    with puppet(service.programs / "fake") as fake, service.running():
        wait_until(lambda: service.copies(IDENTITY), "the fake's copy")
        fake.do("burn 100")
        with puppet(service.programs / "real") as real:
            wait_until(lambda: service.reload() or service.metric("processes") == 2, "both")
            real.do("burn 100"), fake.do("burn 100")


def export(service, *options):
    return "export", "--store", service.store, *options, "--format", "bolt", "-o", "-"


def test_each_unit_gets_its_own_file(service, programs, tmp_path):
    record_both(service)
    assert {copy.parent.name: copy.read_bytes() for copy in service.copies(IDENTITY)} == {
        hashlib.sha256(path.read_bytes()).hexdigest(): path.read_bytes()
        for path in programs.values()}

    # Neither the first copy nor an impostor at the old path is taken for the real program.
    shutil.copy(programs["fake"], service.programs / "real")
    assert " hot " in bpfprof(*export(service, "--unit", "real")).stdout
    assert " fake " in bpfprof(*export(service, "--unit", "fake")).stdout
    bpfprof("optimize", "--store", service.store, "--unit", "real", "-o", tmp_path / "fast")
    assert b"\0fake\0" not in (tmp_path / "fast").read_bytes()

    for copy in service.copies(IDENTITY):
        shutil.copy(programs["fake"], copy)
    assert "is not the file that was profiled" in refusal(*export(service, "--unit", "real"))
    assert " hot " in bpfprof(*export(service, "--unit", "real", "--binary",
                                      programs["real"])).stdout


@pytest.mark.parametrize("in_one_window", [False, True])
def test_a_profile_of_both_gets_neither(service, in_one_window):
    if in_one_window:
        service.configure(window="1h")
    record_both(service)
    warning, error = bpfprof(*export(service), status=1).stderr.splitlines()
    assert "their counts are added up" in warning
    assert "different files" in error and "--binary" in error


def test_windows_of_different_files_are_not_merged(service, programs):
    for name in "real", "real", "fake", "fake":
        service.configure(window="1h")
        with puppet(service.programs / name) as target, service.running():
            target.do("burn 50")
    for window in service.windows():
        window.rename(window.with_name("20200101T000100Z_" + window.name.partition("_")[2]))
    service.configure("[store]\nmax-age = 30000d", target="")
    with service.running():
        wait_until(lambda: service.metric("store_profiles") == 2, "the merging")
        service.reload()
    assert [path.stem.split("_")[-1] for path in service.windows()] == ["1-2", "3-4"]


def test_a_window_without_a_hash_gets_the_copy_of_an_older_store(service, programs, profile):
    with (puppet(service.programs / "real") as target,
          attached(target.pid, profile, "--exact=edges", "--only", "counted")):
        target.do("call 3")
    shutil.rmtree(service.programs)
    series = service.store / "profiles" / "app" / IDENTITY
    series.mkdir(parents=True)
    shutil.copy(profile, series / "20260301T120000Z_600s_1-1.bpfprof")
    (service.store / "binaries").mkdir()
    shutil.copy(programs["real"], service.store / "binaries" / IDENTITY)
    assert " counted " in bpfprof(*export(service)).stdout and service.list()[0]["has_binary"]


@contextlib.contextmanager
def in_own_root(program, root):
    root.mkdir()
    shutil.copy(program, root / "app")
    with puppet("unshare", "--mount", "sh", "-c", f"mount --bind {root} {root} && cd {root} && "
                "pivot_root . . && exec ./app") as target:
        yield target
    shutil.rmtree(root)


def test_copies_beside_profiles_are_kept_apart_too(build, tmp_path):
    for name in "fake", "hot":
        program = build("puppet.c", "-static", f"-Wl,--build-id=0x{IDENTITY}", f"-Dhot={name}")
        with (in_own_root(program, tmp_path / "root") as target,
              attached(target.pid, tmp_path / name, "--overhead", "20%")):
            target.do("burn 100")
    for name in "fake", "hot":
        assert f" {name} " in bpfprof("export", tmp_path / name, "--format", "bolt",
                                      "-o", "-").stdout
    assert len(list(tmp_path.glob(f"bpfprof-binaries/*/{IDENTITY}"))) == 2
