"""Losses, named as the literature names them. Each is a mean over its examples."""

from torch import Tensor
from torch.nn import functional


def bpr(liked: Tensor, other: Tensor) -> Tensor:
    """Bayesian personalised ranking, GInRec's equation 5: −ln σ(ŷ_ui − ŷ_uj)."""
    return -functional.logsigmoid(liked - other).mean()


def softmax(logits: Tensor, rows: Tensor, wanted: Tensor, weights: Tensor) -> Tensor:
    """Cross-entropy of each row's softmax with the weighted cells (`rows`, `wanted`)."""
    chances = functional.log_softmax(logits, dim=1)[rows, wanted]
    return -(weights * chances).sum() / weights.sum().clamp(min=1e-9)
