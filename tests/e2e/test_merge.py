"""Adding profiles up: files, folders, weights, rates and damaged inputs."""

import collections
import json
import os
import random

import pytest

import synthetic
from harness import (BPFPROF, bpfprof, estimated, exact, functions, profile_rows, refusal, report,
                     run, tool)

pytestmark = pytest.mark.format

LEX = "Parser::lex()"
MOST = 2**64 - 1


def merged(tmp_path, *inputs, name="sum"):
    bpfprof("merge", *inputs, "-o", tmp_path / name)
    return tmp_path / name


def random_profile(seeded):
    """Modules come in any order, and cells in every length."""
    identities = seeded.sample(["a1", "b2", "c3", "d4"], 3)
    profile = synthetic.Profile(identity=identities[0])
    for identity in identities[1:]:
        profile.module(f"/lib/{identity}.so", identity)
    places = [number << 48 | address for number in (1, 2, 3) for address in range(1, 300)]
    keys = {(seeded.choice(places), seeded.choice(places[::150]), synthetic.JUMP)
            for _ in range(seeded.choice([3, 700, 1500]))}
    for key in keys:
        profile.add("sampled_branches", *key, 1, seeded.getrandbits(seeded.randint(1, 64)), 0)
    return profile


def by_module_id(identities, rows, sums):
    for source, target, _, records, weight, *_ in rows:
        key = tuple((identities[(at >> 48) - 1], at % 2**48) for at in (source, target))
        sums[key] = [sums[key][0] + records, min(sums[key][1] + weight, MOST)]


def test_any_order_and_grouping_gives_the_same_right_sum(tmp_path):
    seeded, paths = random.Random(8), []
    expected, found = (collections.defaultdict(lambda: [0, 0]) for _ in range(2))
    for number in range(8):
        profile = random_profile(seeded)
        paths += [profile.write(tmp_path / f"part{number}")] * 4
        by_module_id([module.id for module in profile.modules],
                     profile.tables["sampled_branches"] * 4, expected)
    flat = merged(tmp_path, *paths, name="flat")
    tables = profile_rows(flat)
    by_module_id(["a1", "b2", "c3", "d4"],
                 [[cell % 2**64 for cell in row] for row in tables["sampled_branches"]], found)
    assert found == expected

    while len(paths) > 1:
        seeded.shuffle(paths)
        size = seeded.randint(2, 9)
        paths[:size] = [merged(tmp_path, *paths[:size], name=f"group{len(paths)}")]
    assert paths[0].read_bytes() == flat.read_bytes()


def test_folders_are_searched_for_profiles_alone(tmp_path):
    fleet = tmp_path / "fleet"
    for name in "a.bpfprof", "deep/er/b.bpfprof":
        synthetic.service().write(fleet / name)
    (fleet / "notes.txt").write_text("not a profile")
    os.mkfifo(fleet / "pipe.bpfprof")
    (fleet / "again").symlink_to(fleet / "deep")
    for _ in range(2):
        assert report(merged(fleet, fleet, name="sum.bpfprof"))["totals"]["captures"] == 2
    (tmp_path / "empty").mkdir()
    assert "no *.bpfprof" in refusal("merge", tmp_path / "empty", "-o", tmp_path / "out")


def test_a_weight_multiplies_counts_and_ends_exactness(tmp_path):
    part = synthetic.service().write(tmp_path / "part")
    found = functions(merged(tmp_path, part, "--weighted", f"2.5,{part}"))
    assert found[LEX]["entries"] == estimated(665_000, records=200)
    assert found[LEX]["entries_per_second"] == functions(part)[LEX]["entries_per_second"]
    assert found["main"]["entries"]["quality"] == "estimated"
    for weight in "0", "-1", "nan", "many":
        assert "not a weight" in refusal("merge", f"--weighted={weight},{part}",
                                         "-o", tmp_path / "out", status=2)


def test_a_higher_rate_adds_evidence_but_no_weight(tmp_path):
    for name, samples in ("dense", 10_000), ("sparse", 100):
        profile = synthetic.Profile(scale=1)
        main, dense, sparse = map(profile.function, ["main", "dense", "sparse"])
        own = dense if name == "dense" else sparse
        profile.time(own, samples, ns_each=10 * synthetic.SECOND // samples)
        profile.branch(main + 8, own, synthetic.CALL, 5000, records=samples)
        profile.write(tmp_path / "fleet" / f"{name}.bpfprof")
    found = functions(merged(tmp_path, tmp_path / "fleet"))
    assert [(found[name]["time_share"], found[name]["entries"]["count"])
            for name in ("dense", "sparse")] == [(0.5, 5000)] * 2


def test_samples_tell_only_of_the_time_that_probes_did_not_count(tmp_path):
    counted, sampled = synthetic.Profile(), synthetic.Profile(scale=1)
    for profile in counted, sampled:
        main, work = profile.function("main"), profile.function("work")
    counted.probe(work, 1_000_000)
    sampled.branch(main + 8, work, synthetic.CALL, 1000)
    paths = counted.write(tmp_path / "counted"), sampled.write(tmp_path / "sampled")
    assert functions(merged(tmp_path, *paths))["work"]["entries"] == estimated(
        pytest.approx(1_001_000, abs=100), low=1_000_000)
    assert functions(merged(tmp_path, paths[0], paths[0]))["work"]["entries"] == exact(2_000_000)


def test_the_time_that_exact_probes_took_stands_for_no_calls(tmp_path):
    counted, sampled = synthetic.Profile(), synthetic.Profile(scale=1)
    for profile in counted, sampled:
        main, work = profile.function("main"), profile.function("work")
    counted.main.sampled_ns = 0
    counted.totals["probe_cost_ns"] = counted.totals["cpu_ns"] * 99 // 100
    counted.probe(work, 10_000)
    sampled.branch(main + 8, work, synthetic.CALL, 1_000_000, records=50)
    paths = counted.write(tmp_path / "counted"), sampled.write(tmp_path / "sampled")
    assert functions(merged(tmp_path, *paths))["work"]["entries"] == estimated(
        1_010_000, records=50)


def test_counts_saturate(tmp_path):
    huge = synthetic.Profile()
    huge.probe(huge.function("spin"), 2**63 + 5)
    path = huge.write(tmp_path / "huge")
    assert f"{MOST:,}" in bpfprof("report", merged(tmp_path, path, path)).stdout
    assert "~18.4E" in bpfprof("report", merged(tmp_path, "--weighted", f"3,{path}")).stdout


def test_a_damaged_input_is_named_and_can_be_skipped(tmp_path):
    fleet, out = tmp_path / "fleet", tmp_path / "out"
    content = synthetic.service().write(fleet / "0.bpfprof").read_bytes()
    for number in range(1, 10):
        (fleet / f"{number}.bpfprof").write_bytes(content[:-9] if number in (3, 9) else content)
    out.write_text("keep me")
    assert "3.bpfprof" in refusal("merge", fleet, "-o", out)
    assert out.read_text() == "keep me"

    messages = bpfprof("merge", fleet, "--keep-going", "-o", out).stderr.splitlines()
    assert "3.bpfprof" in messages[0] and "9.bpfprof" in messages[1]
    assert report(out)["totals"]["captures"] == 8
    bpfprof("merge", fleet / "3.bpfprof", "--keep-going", "-o", out, status=1)


def test_columns_of_different_lengths_are_refused(profile):
    for cells in [1], [1, 2, 3], [300]:
        uneven = synthetic.Profile()
        text = uneven.text() + f"""tables {{ name: "sampled_times" keys {{ cells: [{1 << 48}, 1] }}
                                    values {{ cells: [1, 1] }} values {{ cells: {cells} }} }}"""
        uneven.text = lambda: text
        assert "different lengths" in refusal("report", uneven.write(profile))


def test_memory_does_not_follow_the_number_of_inputs(tmp_path):
    large = synthetic.Profile()
    for number in range(10_000):
        large.time(1 << 48 | number + 1, 1)
    path, peaks = large.write(tmp_path / "large"), []
    for count in 20, 500:
        peaks.append(int(run(tool("time"), "-f", "%M", BPFPROF, "merge", *[path] * count,
                             "-o", tmp_path / "out",
                             env={**os.environ, "ASAN_OPTIONS": "quarantine_size_mb=0"}
                             ).stderr.split()[-1]))
    assert peaks[1] < 1.5 * peaks[0]


def on_machine(path, identity, machine):
    profile = synthetic.Profile(identity=identity)
    profile.main.machine = machine
    profile.time(profile.function("serve"), 500)
    return profile.write(path)


def test_a_fleet_of_two_machines(tmp_path):
    x86 = on_machine(tmp_path / "x", "a1", 0)
    arm = on_machine(tmp_path / "a", "b2", synthetic.ARM64)
    both = merged(tmp_path, x86, arm)
    assert {module["id"]: module["machine"] for module in report(both)["modules"]} == {
        "a1": "x86-64", "b2": "arm64"}
    assert "arm64" in bpfprof("report", both).stdout
    assert "/srv/app (a1, x86-64), /srv/app (b2, arm64)" in refusal(
        "export", both, "--format", "bolt", "-o", tmp_path / "out")
    assert json.loads(bpfprof("diff", x86, arm, "--json").stdout)["overlap"] == 1


def test_machines_that_cannot_be_added_are_refused(tmp_path):
    x86 = on_machine(tmp_path / "x", "a1", 0)
    arm = on_machine(tmp_path / "a", "a1", synthetic.ARM64)
    assert "have the same build id" in refusal("merge", x86, arm, "-o", tmp_path / "sum")
    assert "use a newer one" in refusal("report", on_machine(tmp_path / "riscv", "c3", 243))
