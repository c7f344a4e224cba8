"""Checks look-ahead's traces against single-stepping, with each family of glibc's routines."""

import json
from collections import Counter

from bench.measure import TOOLS, Command, run

# GLIBC_TUNABLES takes features away, so that glibc falls back to older routines.
WITHOUT_AVX512 = "-AVX512F,-AVX512VL,-AVX512BW,-AVX512DQ"
WITHOUT_AVX = f"{WITHOUT_AVX512},-AVX2,-AVX,-AVX_Fast_Unaligned_Load"
VARIANTS = {
    "the best": "",
    "EVEX without 64-byte vectors": "Prefer_No_AVX512,Prefer_No_VZEROUPPER",
    "AVX2": WITHOUT_AVX512,
    "SSSE3 and SSE4.2": f"{WITHOUT_AVX},-Fast_Unaligned_Copy,-Fast_Unaligned_Load",
    "SSE2": f"{WITHOUT_AVX},-SSE4_2,-SSE4_1,-SSSE3,-ERMS",
    "rep movsb": "Prefer_ERMS,Prefer_FSRM",
}


def check(command: Command, variant: str, instructions: int, build: str = "bpf",
          seed: int = 1) -> Counter[str]:
    """Raises if anything differs. The build is "c", or "bpf" for the one in the kernel."""
    return Counter(json.loads(run(
        TOOLS / "x86" / "lookahead_traces", build, seed, instructions,
        "env", f"GLIBC_TUNABLES=glibc.cpu.hwcaps={VARIANTS[variant]}", *command).stdout))
