"""Pretrained networks from the Hugging Face hub or a local folder."""

from pathlib import Path
from typing import Any

from meshcorr.errors import InputError

DEFAULT_TRUNK, DEFAULT_DETECTOR = "facebook/dinov2-small", "facebook/detr-resnet-50"


def local_files(*names: object) -> list[Path]:
    """The files of whichever of these networks lie in a folder, so that no output replaces one."""
    return [file for name in names if name and Path(str(name)).is_dir() for file in Path(str(name)).iterdir()]


def from_pretrained(kind: Any, name: str, **options: Any) -> Any:
    """`kind.from_pretrained(name)` with no chatter and no code from the hub; failure is one line."""
    from transformers.utils import logging  # The command line reads the names above without torch.

    bars, verbosity = logging.is_progress_bar_enabled(), logging.get_verbosity()
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        return kind.from_pretrained(str(name), trust_remote_code=False, **options)
    except (OSError, ValueError, ImportError) as error:
        cause = str(error).strip().splitlines()[0]
        raise InputError(f"{name}: cannot be loaded as a hub model or a model's folder: {cause}") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
