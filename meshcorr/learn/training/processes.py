"""Training in several processes under torchrun. In a single one, all of this does nothing."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, distributed

from meshcorr.errors import InputError


def usable_device(device: str | torch.device | None) -> torch.device:
    """The named device, given that it works. By default, this process's GPU if there is one."""
    try:
        chosen = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        if chosen.type == "cuda" and chosen.index is None:
            chosen = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        return torch.zeros(1, device=chosen).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"device {device!r} cannot be used ({cause}); try 'cpu'") from None


@contextmanager
def process_group(device: str | torch.device | None) -> Iterator[torch.device]:
    """Join the other processes, and give this one's device."""
    chosen = usable_device(device)
    joins = int(os.environ.get("WORLD_SIZE", 1)) > 1 and not distributed.is_initialized()
    if joins:
        if chosen.type == "cuda":
            torch.cuda.set_device(chosen)
        distributed.init_process_group("nccl" if chosen.type == "cuda" else "gloo")
    try:
        yield chosen
    finally:
        if joins:
            distributed.destroy_process_group()


def place() -> tuple[int, int]:
    """This process's rank, and the number of processes."""
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1


def anywhere(holds: bool | np.bool_) -> bool:
    """Whether something holds in any of the processes."""
    answers = [bool(holds)] * place()[1]
    if len(answers) > 1:
        distributed.all_gather_object(answers, bool(holds))
    return any(answers)


def share(tensors: Sequence[Tensor]) -> None:
    """Give every process the first one's values."""
    if place()[1] > 1:
        for tensor in tensors:
            distributed.broadcast(received := tensor.detach().contiguous(), 0)
            tensor.detach().copy_(received)


def average_gradients(parameters: Sequence[Tensor]) -> None:
    """Replace each gradient by its mean over the processes."""
    if (count := place()[1]) > 1:
        gradients = [torch.zeros_like(each) if each.grad is None else each.grad for each in parameters]
        total = torch.cat([each.flatten() for each in gradients])
        distributed.all_reduce(total)
        for parameter, part in zip(
            parameters, total.split([each.numel() for each in parameters]), strict=True
        ):
            parameter.grad = part.view_as(parameter) / count
