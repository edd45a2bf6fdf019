from collections.abc import Mapping
from enum import Enum
from typing import Any

WORKSPACE_ALIGNMENT: int

class ArgumentError(ValueError): ...

class DeviceKind(Enum):
    SIM = 0
    HIP = 1
    CUDA = 2

class Device:
    def __init__(self, kind: DeviceKind, ordinal: int, tensor_class: type) -> None: ...
    @property
    def name(self) -> str: ...
    @property
    def target(self) -> str: ...

class Kernel:
    def __init__(self, device: Device, image: bytes, entry: str = "") -> None: ...
    def launch(
        self, tensors: Mapping[str, object], splits: int = 0, batch_invariant: bool = False
    ) -> int: ...
    @property
    def result_names(self) -> list[str]: ...

class Replays:
    def __init__(self, tensor_class: type, parameter_class: type, /) -> None: ...
    def replay(self, positional: tuple[object, ...], keywords: dict[str, object], /) -> Any: ...
    def keep(
        self, positional: tuple[object, ...], keywords: dict[str, object], recipe: object, /
    ) -> None: ...
