"""
`workers.py COUNT LIFE LOAD` keeps COUNT workers running, which live LIFE seconds on average and
together use LOAD cores. Half are forked, and half are started anew with exec.
"""

import ast
import json
import os
import random
import re
import sys
import time


def work(seconds: float, share: float) -> None:
    paths = [entry.path for entry in os.scandir(os.path.dirname(os.__file__))
             if entry.name.endswith(".py") and entry.stat().st_size < 30_000]
    end = time.monotonic() + seconds
    while True:
        started = time.process_time()
        with open(random.choice(paths), encoding="utf-8") as file:
            source = file.read()
        compile(ast.parse(source), "source", "exec")
        json.loads(json.dumps(sorted(re.findall(r"\w+", source))))
        pause = (time.process_time() - started) / share
        time.sleep(max(0, min(pause, end - time.monotonic())))
        if time.monotonic() >= end:
            return


def supervise(count: int, life: float, load: float) -> None:
    running = 0
    while True:
        seconds = life * random.uniform(0.1, 1.9)
        if os.fork() == 0:
            if random.random() < 0.5:
                os.execv(sys.executable, [sys.executable, "-S", __file__, str(seconds),
                                          str(load / count)])
            work(seconds, load / count)
            os._exit(0)
        running += 1
        if running >= count:
            os.wait()


if len(sys.argv) == 3:
    work(float(sys.argv[1]), float(sys.argv[2]))
else:
    supervise(int(sys.argv[1]), float(sys.argv[2]), float(sys.argv[3]))
