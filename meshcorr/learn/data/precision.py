"""Lower precision where the processor is faster for it."""

import torch


def fast_products(device: torch.device, enabled: bool = True) -> torch.autocast:
    """A context in which matrix products use bfloat16, on a CPU with instructions for it.

    That is about three times as fast. Other CPUs would emulate it slowly, and keep to float32.
    """
    return torch.autocast("cpu", enabled=enabled and device.type == "cpu" and has_bfloat16())


def has_bfloat16() -> bool:
    is_supported = getattr(torch.cpu, "_is_avx512_bf16_supported", None)
    return torch.backends.mkldnn.is_available() and is_supported is not None and is_supported()
