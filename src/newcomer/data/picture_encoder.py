"""The picture model: DINOv2 in ONNX Runtime, or any other that transformers knows, in PyTorch."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from PIL.Image import Image

from newcomer.core.arrays import Floats
from newcomer.core.extras import require
from newcomer.core.progress import progress
from newcomer.data.dinov2 import Dinov2
from newcomer.data.encoder import identity_of
from newcomer.data.pretrained import Weights, loading, model_file
from newcomer.data.thumbnails import opened
from newcomer.data.vector_cache import cached_vectors

_CURE = (
    "Check its name and the connection, give a model's folder with --image-model, "
    "or fit with --image-model none to go without."
)


def picture_vectors(model: str, thumbnails: Collection[str]) -> dict[str, Floats]:
    """Of length one, in half precision."""
    identity = identity_of(model)
    return cached_vectors("pictures-1", identity, thumbnails, partial(_encode, model, identity))


def _encode(
    model: str, identity: str, thumbnails: Sequence[str]
) -> Iterator[tuple[list[str], Floats]]:
    """One at a time, so that a vector does not depend on what else was encoded."""
    network = _load(model, identity)
    with progress("Reading pictures", len(thumbnails), "picture") as bar:
        for thumbnail in thumbnails:
            vector = network(opened(thumbnail))
            yield [thumbnail], (vector / np.linalg.norm(vector)).astype(np.float16)
            bar.update()


@lru_cache(maxsize=1)
def _load(model: str, _identity: str) -> Callable[[Image], Floats]:
    """It is kept, because loading takes many times as long as reading one picture."""
    with loading(f"the picture model {model!r}", _CURE):
        config = json.loads(_file(model, "config.json").read_bytes())
        if config.get("architectures") != ["Dinov2Model"] or config.get("use_swiglu_ffn"):
            return _in_pytorch(model)
        return Dinov2(config, Weights(_file(model, "model.safetensors")))


def _file(model: str, name: str) -> Path:
    is_folder = Path(model).is_absolute() or model.startswith((".", "~"))
    return Path(model, name) if is_folder else model_file(model, name)


def _in_pytorch(model: str) -> Callable[[Image], Floats]:
    require(f"the picture model {model!r}", "torch", "torch", "transformers")
    import torch
    import transformers
    from transformers.utils import logging

    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    # It would list the weights that only a classifier uses.
    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    for name in ("preprocessor_config.json", "model.safetensors"):
        folder = _file(model, name).parent
    processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
    network = transformers.AutoModel.from_pretrained(folder, trust_remote_code=False).float()

    @torch.inference_mode()
    def vector(picture: Image) -> Floats:
        given = processor(picture, return_tensors="pt")
        if hasattr(network, "get_image_features"):  # CLIP and its kind
            return np.asarray(network.get_image_features(**given).pooler_output)
        states = network(**given).last_hidden_state
        # A transformer's class token, or the mean over a convolutional network's last map.
        return np.asarray(states[:, 0] if states.ndim == 3 else states.mean(dim=(2, 3)))

    return vector
