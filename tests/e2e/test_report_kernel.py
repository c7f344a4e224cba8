"""Time in the kernel, and what breakpoints cost, in profiles whose content the tests choose."""

import json
import re

import jsonschema
import pytest

import synthetic
from harness import DATA, ROOT, bpfprof, functions, report, run, tool

pytestmark = pytest.mark.format

SPLIT = {"optimizable": 0.2, "other": 0.05, "kernel": 0.75}


@pytest.fixture
def server(profile):
    return synthetic.server().write(profile)


def shares(items):
    return {item["name"]: (item["time_share"], item["user_cpu_share"], item["kernel_cpu_share"])
            for item in items}


def test_the_summary_says_what_a_layout_can_touch(server):
    assert report(server)["cpu_shares"] == SPLIT | {"measured": 1}
    shown = bpfprof("report", server).stdout
    assert re.search(r"Kernel +75.0% of all CPU time\n", shown)
    assert "20.0% of all CPU time that is in the program; 5.0% is in libraries" in shown
    assert report(server, "--module", "libc*")["cpu_shares"]["optimizable"] == 0.05


def test_kernel_time_goes_to_the_code_that_entered_it(server):
    found = report(server)
    assert shares(found["functions"]) == {"write": (0.2, 0.05, 0.5), "epoll_wait": (0, 0, 0.2),
                                          "serve": (0.6, 0.15, 0), "grow": (0.2, 0.05, 0.05)}
    assert shares(found["modules"]) == {"libc.so.6": (0.2, 0.05, 0.7), "app": (0.8, 0.2, 0.05)}
    write = functions(server)["write"]
    assert (write["samples"], write["kernel_samples"]) == (500, 5000)

    shown = bpfprof("report", server).stdout
    assert re.search(r" 5.0% +50.0% .* write", shown) and re.search(r" 20.0% .* epoll_wait", shown)
    shown = bpfprof("report", server, "--function", "write").stdout
    assert re.search(r"User time +5.0% of all CPU.*\n +Kernel time +50.0% of all CPU", shown)


@pytest.mark.parametrize("key, first", [
    ("time", ["write", "epoll_wait", "serve"]), ("user", ["serve", "write", "grow"]),
    ("kernel", ["write", "epoll_wait", "grow"])])
def test_sorting(server, key, first):
    assert [found["name"] for found in report(server, "--sort", key)["functions"][:3]] == first


def test_the_instruction_that_entered_the_kernel_is_marked(tmp_path, profile):
    (tmp_path / "app.s").write_text(
        ".globl _start\n.type _start, @function\n_start: nop\nsyscall\nret\n.size _start, 4\n")
    run(tool("gcc"), "-nostdlib", "-static", "-Wl,--build-id=0xa1b2c3d4,-Ttext=0x10000", "app.s",
        "-o", "app", cwd=tmp_path)
    made = synthetic.Profile(path=str(tmp_path / "app"), identity="a1b2c3d4")
    start = made.function("_start", 0x10000, 4)
    made.time(start, 4000)
    made.kernel_time(start + 2, 6000)
    [found] = report(made.write(profile), "--function", "_start")["functions"]
    assert [(item["user_cpu_share"], item["kernel_cpu_share"])
            for item in found["code"]["blocks"][0]["instructions"]] == [(0.4, 0), (0, 0.6), (0, 0)]
    assert re.search(r"60.0% +10001 +syscall", bpfprof("report", profile, "-f", "_start").stdout)


def test_unknown_kernel_time_is_not_zero():
    old = DATA / "version-1.bpfprof"
    found = report(old)
    assert found["cpu_shares"] is None
    assert {item["kernel_cpu_share"] for item in found["functions"] + found["modules"]} == {None}
    assert re.search("Kernel +not measured", bpfprof("report", old).stdout)


@pytest.mark.parametrize("weight, measured", [(1, 0.5), (3, 0.75)])
def test_a_merge_with_captures_that_did_not_measure_it(server, tmp_path, weight, measured):
    old = synthetic.server()
    del old.tables["kernel_times"], old.totals["kernel_ns"], old.totals["kernel_sampled_cpu_ns"]
    merged = tmp_path / "merged"
    bpfprof("merge", old.write(tmp_path / "old"), "--weighted", f"{weight},{server}", "-o", merged)
    found = report(merged)
    assert found["cpu_shares"] == SPLIT | {"measured": measured} and found["overhead"] == 0.007
    assert shares(found["functions"]) == shares(report(server)["functions"])
    assert f"going by the {measured:.1%} of it" in bpfprof("report", merged).stdout


def test_weights_apply_to_kernel_time(server, tmp_path):
    other = synthetic.Profile(path="/srv/other", identity="b2")
    other.kernel_time(other.function("spin"), 10000)
    found = report(server, "--weighted", f"4,{other.write(tmp_path / 'other')}")
    assert found["cpu_shares"]["kernel"] == 0.95
    assert shares(found["functions"])["spin"] == (0, 0, 0.8)


def test_breakpoints_are_part_of_the_overhead(server):
    assert report(server)["overhead"] == 0.007
    shown = bpfprof("report", server).stdout
    assert re.search(r"Breakpoints +2,000 hits", shown) and "about 0.7% of" in shown


def test_diff_shows_the_change_of_the_kernels_share(server, tmp_path):
    later = synthetic.server()
    later.totals["kernel_ns"] = 6 * synthetic.SECOND
    later = later.write(tmp_path / "later")
    assert "75.0% of all CPU time before, and 60.0% after" in bpfprof("diff", server, later).stdout
    found = json.loads(bpfprof("diff", DATA / "version-1.bpfprof", later, "--json").stdout)
    jsonschema.validate(found, json.loads((ROOT / "docs" / "diff.schema.json").read_text()))
    assert found["kernel_share"] == {"before": None, "after": 0.6}
