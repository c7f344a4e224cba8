"""Flow and instruction rates, on made-up profiles whose true counts are known."""

import random

import pytest

import synthetic
from harness import bpfprof, functions, report
from synthetic import CALL, RETURN

pytestmark = pytest.mark.format

WEIGHT = 1000  # Of one record.
CALL_SIZE = 5


def traced(*arguments):
    made = synthetic.Profile(*arguments)
    made.totals["branch_records"] = 10**6
    return made


def add_run(made, start, last, samples):
    made.add("sampled_runs", start, last, samples, samples * WEIGHT, samples)


def add_call(made, site, callee, samples, returning=None):
    """Adds a call that this many traces make, and of which `returning` come back."""
    returning = returning or samples
    made.time(callee, samples)
    made.branch(site, callee, CALL, samples * WEIGHT, samples)
    add_run(made, callee, callee + 0x40, samples)
    if returning > samples:
        add_run(made, callee + 0x20, callee + 0x40, returning - samples)
    made.branch(callee + 0x40, site + CALL_SIZE, RETURN, returning * WEIGHT, returning)


def add_counter(made, at, samples, count):
    made.add("counter_readings", at, 1, samples, count, samples * WEIGHT)


def assert_counts(profile, **truths):
    found = functions(profile)
    for name, truth in truths.items():
        entries = found[name]["entries"]
        assert entries["count"] == pytest.approx(truth, rel=0.05), (name, entries)
        assert entries["low"] <= truth <= entries["high"], (name, entries)


def test_flow_is_carried_across_a_system_call(tmp_path):
    """Every trace ends at the system call, and a fifth as many start after it."""
    made = traced()
    serve, before, after = map(made.function, ["serve", "before", "after"])
    add_run(made, serve, serve + 0x10, 1000)
    add_call(made, serve + 0x10, before, 1000)
    add_run(made, serve + 0x15, serve + 0x20, 1000)
    add_run(made, serve + 0x26, serve + 0x30, 200)
    add_call(made, serve + 0x30, after, 200)
    add_run(made, serve + 0x35, serve + 0x40, 200)
    add_counter(made, before + 8, 1000, 3_000_000)
    assert_counts(made.write(tmp_path / "p"), before=3_000_000, after=3_000_000)


def test_flow_is_carried_past_a_slow_spot(tmp_path):
    """So many traces start in slow() that four times as many cover what follows it."""
    made = traced()
    serve, slow, after = map(made.function, ["serve", "slow", "after"])
    add_run(made, serve, serve + 0x10, 500)
    add_call(made, serve + 0x10, slow, 500, returning=2000)
    add_run(made, serve + 0x15, serve + 0x30, 2000)
    add_call(made, serve + 0x30, after, 2000)
    add_run(made, serve + 0x35, serve + 0x40, 2000)
    add_counter(made, serve + 8, 500, 1_000_000)
    assert_counts(made.write(tmp_path / "p"), slow=1_000_000, after=1_000_000)


def add_chain(made, module, names, count=None):
    """Each function calls the next, in 1,000 traces. The last keeps a counter, if `count`."""
    *callers, leaf = chain = [module.function(name) for name in names]
    for caller, callee in zip(callers, chain[1:]):
        add_run(made, caller, caller + 0x10, 1000)
        made.branch(caller + 0x10, callee, CALL, 1000 * WEIGHT, 1000)
        made.branch(callee + 0x40, caller + 0x10 + CALL_SIZE, RETURN, 1000 * WEIGHT, 1000)
        add_run(made, caller + 0x10 + CALL_SIZE, caller + 0x40, 1000)
        made.time(callee, 1000)
    add_run(made, leaf, leaf + 0x40, 1000)
    if count:
        add_counter(made, leaf + 8, 1000, count)


@pytest.mark.parametrize("count", [500_000, 20_000])
def test_a_counter_fixes_its_callers(tmp_path, count):
    """The second is as slow as a loop that chases pointers."""
    made = traced()
    for number in range(3):
        add_chain(made, made.main, [f"root{number}", f"usual{number}"], 4_000_000)
    add_chain(made, made.main, ["root", "outer", "inner", "counting"], count)
    assert_counts(made.write(tmp_path / "p"), usual0=4_000_000, counting=count, inner=count,
                  outer=count)


def program(folder, name, count, in_library=False):
    """Only the program's overall instruction rate tells how often NAME_other ran."""
    made = traced(f"/srv/{name}", name.encode().hex())
    module = made.module(f"/lib/lib{name}.so", "1b" + made.main.id) if in_library else made.main
    add_chain(made, module, [f"{name}_root", f"{name}_counting"], count)
    add_chain(made, module, [f"{name}_other_root", f"{name}_other"])
    return made.write(folder / f"{name}-{count}")


def merged(folder, *inputs):
    bpfprof("merge", "-o", folder / "merged", *inputs)
    return folder / "merged"


@pytest.mark.parametrize("in_library", [False, True])
def test_two_programs_keep_their_paces_apart(tmp_path, in_library):
    both = merged(tmp_path, program(tmp_path, "fast", 4_000_000),
                  program(tmp_path, "slow", 500_000, in_library))
    assert_counts(both, fast_other=4_000_000, slow_other=500_000)


def test_a_program_does_not_borrow_the_pace_of_another(tmp_path):
    both = merged(tmp_path, program(tmp_path, "fast", 4_000_000),
                  program(tmp_path, "unmeasured", None, in_library=True))
    assert functions(both)["unmeasured_other"]["entries"]["count"] is None


def test_a_merge_of_a_fast_and_a_slow_capture_gives_the_sum(tmp_path):
    both = merged(tmp_path, program(tmp_path, "app", 4_000_000), program(tmp_path, "app", 500_000))
    assert_counts(both, app_counting=4_500_000, app_other=4_500_000)


def random_profile(seed):
    """Rows that agree neither with each other nor with any program."""
    chance = random.Random(seed)
    made = traced()
    modules = made.main, made.module("/srv/other", "b2", main=seed % 2)
    entries = [module.function(f"f{number}") for module in modules for number in range(6)]
    extremes = [0, 1, 2**32, 2**63, 2**64 - 1] if seed % 3 else [0, 1]

    def place():
        return chance.choice(entries) + chance.choice([0, 0, 5, 10, 15, 0x40])

    def numbers(count):
        return [chance.choice([chance.choice(extremes), int(10 ** chance.uniform(0, 7))])
                for _ in range(count)]

    def fill(table, keys, value_count):
        for key in sorted(set(keys)):
            made.add(table, *key, *numbers(value_count))

    fill("sampled_runs", [(start := place(), chance.choice([start, start | 15, place()]))
                          for _ in range(60)], 3)
    fill("sampled_branches", [(place(), place(), chance.randrange(2, 8)) for _ in range(80)], 4)
    for table, value_count in [("sampled_times", 2), ("short_traces", 2), ("counted_functions", 6),
                               ("counter_readings", 4), ("breakpoint_trials", 6)]:
        fill(table, [(place(),) for _ in range(chance.choice([0, 2, 30]))], value_count)
    made.totals["lookahead_samples"], = numbers(1)
    return made


def estimates_in(value):
    if isinstance(value, dict) and value.get("quality") == "estimated" and "count" in value:
        yield value
    elif isinstance(value, (dict, list)):
        for part in value.values() if isinstance(value, dict) else value:
            yield from estimates_in(part)


def test_random_tables_give_figures_within_their_ranges(tmp_path):
    estimates = []
    for seed in range(20):
        profile = random_profile(seed).write(tmp_path / f"{seed}")
        found = report(profile)
        assert found["functions"], seed
        estimates += estimates_in([found, report(profile, "--function", "f*")])
        text = bpfprof("report", profile).stdout.split()
        assert not {"nan", "inf"} & {word.strip("-~%") for word in text}, seed
    assert estimates
    for figure in estimates:
        assert figure["low"] <= figure["count"] <= figure["high"], figure
