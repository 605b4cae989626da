"""What the benchmarks share."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", NUMBA_NUM_THREADS="1")
# A child starts with its parent's peak memory, so a small process stands between.
_MEASURE = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
print(f"\\n{time.perf_counter() - start} {usage.ru_maxrss / 1024}")
sys.exit(status != 0)
"""


def best_of(function, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def process(*command):
    """Seconds, peak memory in MB and standard output of a whole process."""
    done = subprocess.run([sys.executable, "-c", _MEASURE, *map(str, command)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    output, _, usage = done.stdout.rstrip().rpartition("\n")
    return *map(float, usage.split()), output


def tidings(*arguments):
    seconds, memory, output = process(sys.executable, "-m", "tidings", *arguments, "--json")
    return seconds, memory, json.loads(output)


def peer(environment, function, *arguments):
    """What a function of peers.py returns, run in one of the environments that the script `run` makes."""
    python = Path(os.environ["TIDINGS_PEERS"], environment, "bin/python")
    return json.loads(process(python, HERE / "peers.py", function, json.dumps(arguments))[2].splitlines()[-1])


def data(name):
    return Path(os.environ["TIDINGS_DATA"], name)
