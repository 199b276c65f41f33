"""What bench/peers.R asks of a peer."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Work = Callable[[], Any]


@dataclass(frozen=True)
class Operand:
    """The doubles in a file, recycled down the columns of a shape, as by recycled() in R."""

    name: str
    file: str
    shape: tuple[int, ...]
    type: str
    gram: bool


@dataclass(frozen=True)
class Request:
    library: str
    code: str
    operands: tuple[Operand, ...]
    gpu: bool
    transposed: bool = False
    jit: bool = True
    # Whether each call starts from the host's memory, whether that is pinned, and whether the
    # call ends there.
    upload: bool = False
    pinned: bool = False
    download: bool = False
    # With no repeats, the answer is the fingerprint of a view of the result, and not a time.
    repeats: int = 0
    view: str = "x"

    @staticmethod
    def parse(line: str) -> "Request":
        fields = json.loads(line)
        operands = (Operand(**x | {"shape": tuple(x["shape"])}) for x in fields.pop("operands"))
        return Request(operands=tuple(operands), **fields)

    @property
    def function(self) -> str:
        return f"lambda {', '.join(x.name for x in self.operands)}: {self.code}"
