"""A format keeps no state of its own: its flags arrive in the job."""

import re

from harness import BUILD, ROOT, run, tool


def variables(*objects):
    """The symbols in writable sections. Only the loader writes to .data.rel.ro."""
    table = run(tool("objdump"), "--syms", *objects).stdout
    return re.findall(r" \.t?(?:data|bss)(?!\.rel\.ro)\S*\t\w+ +(\w\S*)$", table, re.M)


def test_no_format_has_writable_data():
    sources = sorted((ROOT / "user" / "formats").rglob("*.c"))
    objects = [BUILD / source.relative_to(ROOT).with_suffix(".o") for source in sources]
    built = [path for path in objects if path.exists()]  # Some are for another machine.
    assert len(built) > len(objects) // 2
    assert variables(*built) == []


def test_each_kind_of_variable_would_be_found(tmp_path):
    (tmp_path / "state.c").write_text("""
        int zero, one = 1, *pointer = &one;
        __thread int own;
        int *const constant = &one;
        int count(void) { static int calls; return ++calls; }""")
    run(tool("gcc"), "-O2", "-fPIC", "-c", "state.c", cwd=tmp_path)
    found = {name.partition(".")[0] for name in variables(tmp_path / "state.o")}
    assert found == {"zero", "one", "pointer", "own", "calls"}
