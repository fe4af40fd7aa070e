"""ComplEx (Trouillon et al., 2016): vectors for nodes that have edges but no text."""

import numpy as np
import torch
from torch.nn import functional

from newcomer.core.arrays import Floats
from newcomer.core.progress import progress
from newcomer.graph.links import Links

_BATCH, _RIVALS = 2048, 128
_EPOCHS, _FEWEST_STEPS, _MOST_STEPS = 5, 30, 2000
_LEARNING_RATE = 0.3


def complex_vectors(links: Links, size: int, width: int, rng: np.random.Generator) -> Floats:
    """Nodes × `width`, real parts then imaginary, such that Re⟨h, r, t̄⟩ is high for the links."""
    nodes, relations = (
        torch.from_numpy(spread * rng.standard_normal((count, width), np.float32)).requires_grad_()
        for count, spread in ((size, 0.1), (links.relations.max() + 1, 1.0))
    )
    optimiser = torch.optim.Adagrad([nodes, relations], _LEARNING_RATE)
    count = len(links.heads)
    steps = int(np.clip(_EPOCHS * count // _BATCH, _FEWEST_STEPS, _MOST_STEPS))
    with (
        progress("Embedding the graph", steps) as bar,
        torch.sparse.check_sparse_tensor_invariants(False),
    ):
        for _ in range(steps):
            heads, kinds, tails = links.take(rng.integers(count, size=min(_BATCH, count)))
            rivals = links.tails[rng.integers(count, size=_RIVALS)]
            chosen = torch.from_numpy(np.concatenate([heads, tails, rivals]))
            h, t, others = functional.embedding(chosen, nodes, sparse=True).split(
                [len(heads), len(tails), _RIVALS]
            )
            query = _product(h, relations.index_select(0, torch.from_numpy(kinds)))
            logits = torch.cat([(query * t).sum(1, keepdim=True), query @ others.T], 1)
            optimiser.zero_grad()
            (-functional.log_softmax(logits, 1)[:, 0].sum()).backward()
            optimiser.step()
            bar.update()
    return nodes.detach().numpy()


def _product(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    (a_real, a_imaginary), (b_real, b_imaginary) = a.chunk(2, 1), b.chunk(2, 1)
    real = a_real * b_real - a_imaginary * b_imaginary
    return torch.cat([real, a_real * b_imaginary + a_imaginary * b_real], 1)
