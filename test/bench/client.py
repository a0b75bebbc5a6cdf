"""Takes one step of the benchmark with the Python package, and prints what it and its server cost."""

import json
import os
import re
import sys
import time
from pathlib import Path

import pyarrow as pa

step = json.loads(sys.argv[1])
sys.path.insert(0, sys.argv[2])

import holonomy  # noqa: E402


def original() -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(step["shape"] + ".arrow")).read_all()


def peak_kib(process: str) -> int:
    (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(peak)


def cpu_seconds(process: str) -> float:
    user, system = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


# The first call starts the server, so the time includes that.
start, cpu_start = time.perf_counter(), time.process_time()
if step["do"] == "write":
    holonomy.write(original(), step["file"], contract=step["shape"] + ".json")
else:
    rows = holonomy.read(step["file"])
seconds, cpu = time.perf_counter() - start, time.process_time() - cpu_start

server = str(holonomy._server._current.process.pid)
figures = {
    "seconds": seconds,
    "cpu_seconds": cpu + cpu_seconds(server),
    "peak_kib": peak_kib("self") + peak_kib(server),
    "file_bytes": os.path.getsize(step["file"]),
    "note": f"the server has {peak_kib(server) >> 10} MiB and {cpu_seconds(server):.2f} CPU seconds of these",
}
if step["do"] == "read":
    want = original()
    assert rows.cast(want.schema).equals(want), "the rows differ from the input"
print(json.dumps(figures))
