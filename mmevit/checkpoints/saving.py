"""Write weights to a file."""

import io
import json
from collections.abc import Mapping
from typing import Any

import safetensors.torch
import torch

from ..utils.files import FilePath, atomic
from .key_names import State


def save_torch(content: object, path: FilePath) -> None:
    """Save atomically. It goes through memory, since torch's writer hides a full disk."""
    buffer = io.BytesIO()
    torch.save(content, buffer)
    with atomic(path) as partial:
        partial.write_bytes(buffer.getbuffer())


def save_safetensors(state: State, record: Mapping[str, Any], path: FilePath) -> None:
    """Save atomically. `record` is read back as `Weights.record`."""
    with atomic(path) as partial:
        partial.write_bytes(safetensors.torch.save(state, {'mmevit': json.dumps(record)}))
