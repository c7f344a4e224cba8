"""--wasm on Debian's Node for arm64, with the expectations of x86-64's test."""

import shlex

import pytest

from guest_captures import FAST
from harness import PROGRAMS, run, tool
from test_wasm import HOST, check_and_export_loop, counts
from vm import arm64

# Debian 12's own Node is too old for --wasm, so the next release's runs in a root of its own.
RELEASE, VERSION = "trixie", 20
NODE = "chroot /node /usr/bin/node"


@pytest.fixture
def guest_with_node(boot_guest, guest_name, tmp_path):
    """A guest's files lie in its memory, and the shared one has no room left for Node."""
    run(tool("wat2wasm"), "--debug-names", PROGRAMS / "wasm" / "calls.wat", "-o", tmp_path / "wasm")
    with boot_guest(*guest_name) as guest:
        guest.put({"/node/usr": arm64.root_of_release(RELEASE, "nodejs") / "usr",
                   "/node/host.js": HOST, "/node/calls.wasm": tmp_path / "wasm"})
        guest.run("ln -s usr/lib /node/lib")
        yield guest


def test_a_running_loop_gives_counts_that_v8_uses(guest_with_node, profile, tmp_path):
    guest = guest_with_node
    # Field 14 is the user time, in hundredths of a second. V8 needs some to optimize the callees.
    guest.run(f"""
        {NODE} host.js --repeat=100 --argument=-1 calls.wasm >printed & target=$!
        ticks() {{ cut -d ' ' -f 14 /proc/$target/stat; }}
        until grep -q started printed; do kill -0 $target || exit; sleep 0.1; done
        warm=$(($(ticks) + 300))
        until [ $(ticks) -gt $warm ]; do kill -0 $target || exit; sleep 0.1; done
        bpfprof attach $target --wasm {FAST} -d 5s -o profile; status=$?
        kill $target; exit $status""")
    flags, file, slots = check_and_export_loop(guest.fetch("profile", profile), VERSION,
                                               tmp_path / "out")
    guest.put({f"/node/{file.name}": file})
    printed = guest.run(f"{NODE} {shlex.join(flags)} --wasm-num-compilation-tasks=0 "
                        "--trace-wasm-inlining host.js --argument=9 calls.wasm").stdout
    assert f"count={counts(slots[7][0])[1]}" in printed
