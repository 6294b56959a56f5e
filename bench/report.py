"""The results as Markdown."""

from collections.abc import Iterable, Sequence

from bench.results import DOWNPOUR, FLOOR, SCRIPT, Result, Results
from bench.targets import TARGETS, Target

_FIGURES = {
    "cpu_seconds": ("CPU (s)", ",.2f"),
    "wall_seconds": ("Wall (s)", ",.2f"),
    "peak_mb": ("Peak memory (MB)", ",.0f"),
    "api_calls": ("API calls", ",.0f"),
    "written_mb": ("Written (MB)", ",.1f"),
}


def render(results: Results, targets: Sequence[Target] = TARGETS) -> str:
    # In the order of the targets, with `rest-start` after `rest`.
    order = [target.of for target in targets]
    listed = sorted(
        results.values(),
        key=lambda result: (order.index(result.name.removesuffix("-start")), result.name),
    )
    costs = [line for result in listed for line in _costs(result)]
    verdicts = [_verdict(target, results) for target in targets if target.of in results]
    headings = ["Work", "Client", *(heading for heading, _ in _FIGURES.values()), "Runs"]
    parts = [
        table(["Work", "Figure", "Measured", "Target", "Result"], _without_repeats(verdicts)),
        table(headings, _without_repeats(costs)) if costs else "",
        _floor(results["load"]) if "load" in results else "",
        *(note for result in listed for note in result.notes),
        *(_delays(result) for result in listed if result.delays),
        _machines(listed),
    ]
    return "\n\n".join(filter(None, parts))


def _costs(result: Result) -> Iterable[list[str]]:
    for client, runs in result.runs.items():
        cost, cpu = result.cost(client), [run.cpu_seconds for run in runs]
        figures = [format(getattr(cost, key), spec) for key, (_, spec) in _FIGURES.items()]
        if len(runs) > 1:
            figures[0] += f" ({min(cpu):.2f}-{max(cpu):.2f})"
        yield [result.work, client, *figures, str(len(runs))]


def _verdict(target: Target, results: Results) -> list[str]:
    limit = f"At {'least' if target.is_least else 'most'} {number(target.limit)}"
    if (value := target.achieved(results)) is None:
        return [results[target.of].work, target.title, "", limit, "needs `load`"]
    verdict = "MISSED" if target.is_missed(results) else "met"
    return [results[target.of].work, target.title, number(value), limit, verdict]


def _floor(load: Result) -> str:
    ours, theirs, floor = (load.cost(who).cpu_seconds for who in (DOWNPOUR, SCRIPT, FLOOR))
    return (
        f"The first load is {number(load.csv_mb)} MB of CSV. downpour takes {ours / floor:.1f}"
        f" times the CPU of only downloading and inflating it,\nand the script"
        f" {theirs / floor:.1f} times."
    )


def _delays(result: Result) -> str:
    seconds = (f"{it:.2f}" for it in (result.delay(50), result.delay(99), max(result.delays)))
    headings = ["Work", "Edits", "Median (s)", "99th percentile (s)", "Longest (s)"]
    return table(headings, [[result.work, f"{len(result.delays):,}", *seconds]])


def _machines(results: Sequence[Result]) -> str:
    machines = " and ".join(dict.fromkeys(result.machine for result in results))
    loads = [result.load_average for result in results]
    return f"Measured on {machines}.\nThe load average was {min(loads):.1f} to {max(loads):.1f}."


def _without_repeats(rows: Sequence[list[str]]) -> list[list[str]]:
    """Names the work on its first line only."""
    above = ["", *(row[0] for row in rows)]
    return [
        [work * (work != last), *rest] for (work, *rest), last in zip(rows, above, strict=False)
    ]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
