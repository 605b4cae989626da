"""What the benchmarks share."""

import json
import os
import subprocess
import sys
import time


def best_of(function, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def process(*command):
    """Seconds, peak memory in MB and standard output of a whole process."""
    start = time.perf_counter()
    child = subprocess.Popen([str(part) for part in command], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss / 1024, output


def tidings(*arguments):
    seconds, memory, output = process(sys.executable, "-m", "tidings", *arguments, "--json")
    return seconds, memory, json.loads(output)
