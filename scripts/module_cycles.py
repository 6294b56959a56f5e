"""Fails if the top-level modules of any crate import each other in a circle."""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

COMMENT = re.compile(r"^\s*//.*$", re.MULTILINE)
MODULE = re.compile(r"^(?:pub(?:\(\w+\))? )?mod (\w+);", re.MULTILINE)
IMPORT = re.compile(r"^(?:pub(?:\(\w+\))? )?use (?:crate::|self::)?(\w+)::([^;]+);", re.MULTILINE)


def code_of(file: Path) -> str:
    """Without comments, and without the unit tests at its end."""
    return COMMENT.sub("", file.read_text().split("#[cfg(test)]\nmod tests {")[0])


def names_after(prefix: str, code: str) -> Iterator[str]:
    """The first name of each path that begins so, as `a` and `c` in `crate::{a::b, c}`."""
    for start in re.finditer(rf"(?<![\w:]){prefix}(\w+|\{{)", code):
        if start[1] != "{":
            yield start[1]
            continue
        depth, is_first = 1, True
        for token in re.finditer(r"\w+|[{},]", code[start.end() :]):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if depth == 0:
                break
            if is_first and depth == 1:
                yield token[0]
            is_first = token[0] == ","


def imports_of(root: Path) -> dict[str, dict[str, str]]:
    """For each module, the others that it uses, each with an example."""
    code = code_of(root)
    modules: list[str] = MODULE.findall(code)
    owners = {module: module for module in modules}
    for module, names in IMPORT.findall(code):
        if module in modules:
            owners |= dict.fromkeys(re.findall(r"(\w+)\s*(?:[,}]|$)", names), module)
    imports: dict[str, dict[str, str]] = {module: {} for module in modules}
    for module in modules:
        for file in [*root.parent.glob(f"{module}.rs"), *(root.parent / module).rglob("*.rs")]:
            depth = len(file.relative_to(root.parent).parts) - (file.name == "mod.rs")
            if file.name == "tests.rs":
                continue
            for name in names_after(f"(?:crate::|{'super::' * depth})", code_of(file)):
                if owners.get(name, module) != module:
                    imports[module].setdefault(owners[name], f"{file} uses {name}")
    return imports


def cycle_in(root: Path) -> list[str]:
    """A line for each step of a circle, or none."""
    imports = imports_of(root)
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        return [imports[user][used] for used, user in pairwise(error.args[1])]
    return []


def main() -> int:
    roots = [*Path("crates").glob("*/src/lib.rs"), *Path("crates").glob("*/src/main.rs")]
    cycles = [cycle for root in sorted(roots) if (cycle := cycle_in(root))]
    for cycle in cycles:
        print("These modules import each other in a circle:", *cycle, sep="\n  ")
    return 1 if cycles else 0


if __name__ == "__main__":
    sys.exit(main())
