"""What one client process costs. The server's cost is never part of it."""

import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from statistics import median

from harness.org import Org

_LAUNCHER = Path(__file__).with_name("launcher.py")
_ROOT = Path(__file__).parents[1]
MB = 1e6


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    wall_seconds: float
    peak_mb: float
    api_calls: float
    written_mb: float


def median_cost(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(median, zip(*map(astuple, costs), strict=True)))


def run_alone(command: Sequence[str]) -> tuple[float, float, float]:
    """CPU seconds (user and system), wall seconds and peak resident MB."""
    launch = [sys.executable, "-I", "-S", str(_LAUNCHER), *command]
    environment = os.environ | {"PYTHONPATH": str(_ROOT)}
    # Without it, peers find the bytecode that pip made, and do not pay for compiling.
    environment.pop("PYTHONPYCACHEPREFIX", None)
    done = subprocess.run(
        launch, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr}")
    cpu, wall, peak = map(float, done.stdout.split())
    return cpu, wall, peak / MB


def peer(program: str, *arguments: object, python: str = sys.executable) -> list[str]:
    """The command for a program in `peers`."""
    return [python, "-B", "-m", f"bench.peers.{program}", *map(str, arguments)]


def measure(command: Sequence[str], org: Org | None, output: Path) -> Cost:
    def calls() -> int:
        return int(org.stats()["api_calls"]) if org else 0

    calls_before, files = calls(), _files(output)
    cpu, wall, peak = run_alone(command)
    written = sum(size for _, size, _ in _files(output) - files)
    return Cost(cpu, wall, peak, calls() - calls_before, written / MB)


def _files(folder: Path) -> set[tuple[Path, int, int]]:
    """With sizes and times, so that a file that was replaced counts as written."""
    found = {path: path.stat() for path in folder.rglob("*") if path.is_file()}
    return {(path, stat.st_size, stat.st_mtime_ns) for path, stat in found.items()}
