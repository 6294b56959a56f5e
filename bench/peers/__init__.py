"""What downpour is measured against. Each program runs in a process of its own."""

import sys


class _NoPandas:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def do_without_pandas() -> None:
    """pyarrow imports pandas if it is installed, as it is for the tests. No peer should pay."""
    sys.meta_path.insert(0, _NoPandas())
