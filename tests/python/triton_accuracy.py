"""Runs the Triton scripts that were measured on an H100, under the `warploom` of the PATH, and compares."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "silicon" / "triton"
MOST_MEAN_ERROR = 0.07

errors = []
for name, card in json.loads((FOLDER / "h100.json").read_text()).items():
    with tempfile.NamedTemporaryFile(suffix=".json") as result:
        script = FOLDER / f"{name.removeprefix('triton_')}.py"
        command = ["warploom", "exec", "--caches", "cold", "--json", result.name, "--", sys.executable, "-B", script]
        ended = subprocess.run(command, capture_output=True, text=True)
        assert (ended.returncode, ended.stdout) == (0, card["stdout"]), ended.stdout + ended.stderr
        [launch] = json.loads(Path(result.name).read_text())["launches"]
    errors.append(launch["cycles"] / card["cycles"] - 1)
    print(f"{name:28}{card['cycles']:8,} cycles on the card {errors[-1]:+7.1%}", flush=True)
mean = statistics.mean(map(abs, errors))
print(f"mean error {mean:.1%}")
assert mean <= MOST_MEAN_ERROR
