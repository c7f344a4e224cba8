"""One estimator: what it makes of probes and samples, its ranges, and that all outputs agree."""

import json
import os
import re
import struct

import jsonschema
import pytest
import yaml

import synthetic
from harness import ROOT, bpfprof, functions, report, run, tool

pytestmark = pytest.mark.format

# The weight and records of its sampled calls; what its probe counted, in what share of the time.
CALLEES = {
    "steady": (500_000, 5000, None, None),
    "late": (200_000, 2000, 1000, 0.96),  # Cold while probed, and then hot.
    "cold": (100, 1, 7, 1.0),  # Met by one chance sample.
    "retired": (40_000, 400, 60_000, 0.75),
    "brief": (30_000, 300, 50, 0.1),
    "glimpsed": (100, 1, None, None),
}


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """A program whose caller() calls each of CALLEES, and a made-up profile of it."""
    folder = tmp_path_factory.mktemp("figures")
    (folder / "app.c").write_text("".join(f"void {name}(void)\n{{\n}}\n" for name in CALLEES)
                                  + "void caller(void)\n{\n"
                                  + "".join(f"{name}();\n" for name in CALLEES)
                                  + "}\nint main(int count, char **words)\n{\n"
                                  + "if (count)\ncaller();\n}\n")
    run(tool("gcc"), "-g", "-no-pie", "-Wl,-q,--build-id=0xa1b2c3d4", "app.c", "-o", "app",
        cwd=folder)
    made, code = synthetic.Profile(str(folder / "app"), "a1b2c3d4", scale=2), {}
    for name in *CALLEES, "caller", "main":
        text = run(tool("objdump"), f"--disassemble={name}", "--no-show-raw-insn", folder / "app")
        lines = re.findall(r"^ +(\w+):\t(\w+)", text.stdout, re.M)
        code[name] = [(1 << 48 | int(address, 16), word) for address, word in lines]
        start, last = int(lines[0][0], 16), int(lines[-1][0], 16)
        made.function(name, start, last + 1 - start)

    start = code["caller"][0][0]
    sites = [address for address, word in code["caller"] if word == "call"]
    for site, (name, (weight, records, counted, share)) in zip(sites, CALLEES.items()):
        first, last = code[name][0][0], code[name][-1][0]
        made.time(first, records)
        made.add("sampled_runs", start, site, records, weight, records)
        made.branch(site, first, synthetic.CALL, weight, records)
        made.add("sampled_runs", first, last, records, weight, records)
        made.branch(last, site + 5, synthetic.RETURN, weight, records)
        if counted:
            made.probe(first, counted, exact=False, share=share)
            made.add("counted_calls", site, first, synthetic.CALL, counted)
        start = site + 5

    # main's branch is taken in one record of 1,000.
    [jump], [call] = ([address for address, word in code["main"] if word == wanted]
                      for wanted in ("je", "call"))
    made.add("sampled_runs", code["main"][0][0], jump, 1, 100, 1)
    made.branch(jump, call + 5, synthetic.CONDITIONAL, 100, records=1)
    made.add("sampled_runs", code["main"][0][0], call, 999, 99_900, 999)
    return folder / "app", made.write(folder / "app.bpfprof")


def test_the_better_of_probe_and_samples_is_taken(app):
    entries = {name: found["entries"] for name, found in functions(app[1]).items()}
    assert [entries[name]["count"] for name in ("steady", "late", "brief")] == [
        1_000_000, 400_000, 60_000]
    assert entries["cold"] == {"count": 7, "quality": "at_least"}
    retired = entries["retired"]
    assert (retired["quality"], retired["low"], retired["count"]) == ("estimated", 60_000, 80_000)
    assert retired["high"] > 80_000 and "records" not in retired


def test_a_burst_that_retired_a_probe_is_counted_once(profile):
    made = synthetic.Profile(scale=1)
    main, start_up = map(made.function, ["main", "start_up"])
    made.branch(main + 8, start_up, synthetic.CALL, 45_000, records=450)
    made.probe(start_up, 50_000, exact=False, share=0.01)
    entries = functions(made.write(profile))["start_up"]["entries"]
    assert entries["low"] == 50_000 <= entries["count"] < 51_000


def test_the_report_and_the_exports_give_the_same_numbers(app, export):
    found = functions(app[1], "--function", "*")
    calls = {callee["name"]: callee["calls"]["count"] for callee in found["caller"]["callees"]}
    texts = {name: export(*app, name).read_text() for name in (
        "bolt", "bolt-pa", "bolt-yaml", "llvm-sample", "llvm-unsymbolized", "v8-blocks")}
    executions = {each["name"]: each["exec"]
                  for each in yaml.safe_load(texts["bolt-yaml"])["functions"]}
    afdo = export(*app, "gcc-afdo").read_bytes()
    afdo_names = sorted(["caller", "main", *CALLEES], key=lambda name: afdo.index(name.encode()))

    for name in CALLEES:
        # An export has a number even where the report has none.
        count = found[name]["entries"]["count"] or 200
        block = found[name]["code"]["blocks"][0]["count"]["count"] or 200
        address = f"{found[name]['address']:x}"
        assert (calls[name] or 200) == count == executions[name]
        assert re.search(rf"^1 caller \w+ 1 {name} 0 0 {count}$", texts["bolt"], re.M)
        assert re.search(rf"^B \w+ {address} {count} 0$", texts["bolt-pa"], re.M)
        assert re.search(rf"^{name}:\d+:{count}\n 1: {block}$", texts["llvm-sample"], re.M)
        assert f"->{address}:{count}\n" in texts["llvm-unsymbolized"]
        assert f"for {name}:\nblock B0 : {block}\n" in texts["v8-blocks"]
        assert struct.pack("<QI", count, 1 + afdo_names.index(name)) in afdo


def test_captures_without_samples_are_made_up_for_alike_and_widen_the_range(app, export, tmp_path):
    unsampled = synthetic.Profile(str(app[0]), "a1b2c3d4")
    unsampled.main.cpu_ns, unsampled.main.sampled_ns = unsampled.main.cpu_ns // 4, 0
    both = tmp_path / "both"
    bpfprof("merge", app[1], unsampled.write(tmp_path / "unsampled"), "-o", both)
    alone, merged = (functions(path)["steady"]["entries"] for path in (app[1], both))
    assert merged["count"] == 1.25 * alone["count"]
    assert merged["low"] < 1.25 * alone["low"] and merged["high"] > 1.25 * alone["high"]
    assert f" 1 steady 0 0 {merged['count']}\n" in export(app[0], both, "bolt").read_text()


def figures_in(value):
    if isinstance(value, dict) and "quality" in value and "count" in value:
        yield value
    elif isinstance(value, (dict, list)):
        for part in value.values() if isinstance(value, dict) else value:
            yield from figures_in(part)


@pytest.mark.parametrize("version", [1, 2])
def test_every_estimate_has_a_range_around_it(app, profile, version):
    service = synthetic.service()
    if version == 1:
        service.version = 1
        service.tables["sampled_branches"][:] = [
            row[:-1] for row in service.tables["sampled_branches"]]
    schema = json.loads((ROOT / "docs" / "report.schema.json").read_text())
    for found in report(service.write(profile)), report(app[1], "--function", "*"):
        jsonschema.validate(found, schema)
        estimates = [each for each in figures_in(found) if each["quality"] == "estimated"]
        assert len(estimates) > 10
        assert all(0 < each["low"] <= each["count"] < each["high"] for each in estimates)


def test_more_samples_narrow_the_ranges(app):
    steady, brief = (functions(app[1])[name] for name in ("steady", "brief"))
    for key in "entries", "time_share_range":
        assert steady[key]["high"] / steady[key]["low"] < brief[key]["high"] / brief[key]["low"]
    # Of 7,702 samples 5,000: one standard error is 0.54%.
    assert steady["time_share_range"] == pytest.approx({"low": 0.6402, "high": 0.6581}, abs=1e-4)


def test_what_is_too_unsure_has_shares_and_keeps_its_rank(app):
    found = report(app[1], "--sort", "entries")
    assert [each["name"] for each in found["functions"][:6]] == [
        "steady", "late", "retired", "brief", "glimpsed", "cold"]
    glimpsed = found["functions"][4]
    assert glimpsed["entries"] == {"count": None, "quality": "share", "records": 1,
                                   "share": pytest.approx(100 / 770_200, rel=1e-4)}
    assert glimpsed["entries_per_second"] is None and glimpsed["time_share"] > 0
    assert (found["most_called"]["functions"], found["most_called"]["with_count"]) == (6, 4)
    assert found["most_called"]["median_range_ratio"] > 1
    shown = bpfprof("report", app[1]).stdout
    assert re.search(r"<0\.1% +0\.01% +unseen +glimpsed", shown)
    assert "Of the 6 most called functions, 4 have a count" in " ".join(shown.split())


def test_a_branch_keeps_its_split_where_an_edge_has_no_count(app):
    rare, usual = sorted(functions(app[1], "-f", "main")["main"]["code"]["blocks"][0]["edges"],
                         key=lambda edge: edge["share"])
    assert (rare["count"]["count"], rare["share"]) == (None, 0.001)
    assert (usual["count"]["count"], usual["share"]) == (199_800, 0.999)
    assert "taken 0.1%" in bpfprof("report", app[1], "-f", "main").stdout


def test_the_terminal_rounds_a_range_outwards(app):
    def number(text):
        return float(text[:-1]) * {"k": 1e3, "M": 1e6}[text[-1]]

    entries = functions(app[1])["late"]["entries"]
    shown = bpfprof("report", app[1], env={**os.environ, "COLUMNS": "80"}).stdout
    low, high = re.search(r"~400k +([\d.]+k)-([\d.]+[kM]) .* late\n", shown).groups()
    assert 0.9 * entries["low"] < number(low) <= entries["low"]
    assert entries["high"] <= number(high) < 1.1 * entries["high"]
    assert f"estimated at {low}-{high}" in bpfprof("report", app[1], "-f", "late").stdout
