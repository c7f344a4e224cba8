"""Ten million instructions of real programs, each compared with what the CPU then does."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from bench.measure import Command, sized
from bench.proof import VARIANTS, check
from bench.table import show_rows
from bench.workloads import INPUTS, WORKLOADS, go_program, rust_program

INSTRUCTIONS = sized(10_000_000, 500_000)


def main() -> None:
    commands: dict[str, Command] = {name: make().train() for name, make in WORKLOADS.items()}
    commands["node"] = ["node", "--single-threaded", INPUTS / "node_training.js"]
    commands |= {"go": [go_program()], "rust": [rust_program()]}
    share = INSTRUCTIONS // (len(commands) * len(VARIANTS)) + 1

    def check_all(command: Command) -> Counter[str]:
        return sum((check(command, variant, share) for variant in VARIANTS), Counter())

    with ThreadPoolExecutor(2) as pool:
        totals = dict(zip(commands, pool.map(check_all, commands.values())))
    columns = ["instructions", "branches", "traces", "readings", "wrong"]
    show_rows(f"The BPF build against single-stepping, with {len(VARIANTS)} sets of glibc's code",
              ["Program", *(column.capitalize() for column in columns)],
              [[name, *(f"{total[column]:,}" for column in columns)]
               for name, total in totals.items()])
