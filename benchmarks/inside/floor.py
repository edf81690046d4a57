"""The floor: run each program of a JSON list in a confined fork. No steps are counted and no values are judged."""

import json
import sys
from pathlib import Path

from runner.core.tasks import Limits
from runner.sandbox.launch import launch, plan


def main(programs: Path, verdicts: Path, workers: int) -> int:
    confinement, _ = plan(never_root=True, hidden=[Path.cwd()])
    limits = Limits()
    job = (json.loads(programs.read_bytes()), str(verdicts.resolve()), workers)
    # Forks come from a clean interpreter, as the runner's do: a larger parent would make the floor slower.
    return launch("benchmarks.inside.forks", (tuple(confinement), limits.memory_mb, limits.cpu_seconds, job)).wait()


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])))
