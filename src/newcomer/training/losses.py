"""Losses, named as the literature names them. Each is a mean over its examples."""

from torch import Tensor
from torch.nn import functional

# Examples come in groups of this size, and a group shares its random negatives.
_GROUP = 32


def bpr(liked: Tensor, other: Tensor) -> Tensor:
    """Bayesian personalised ranking, GInRec's equation 5: −ln σ(ŷ_ui − ŷ_uj)."""
    return -functional.logsigmoid(liked - other).mean()


def softmax(logits: Tensor, rows: Tensor, wanted: Tensor, weights: Tensor) -> Tensor:
    """Cross-entropy of each row's softmax with the weighted cells (`rows`, `wanted`)."""
    chances = functional.log_softmax(logits, dim=1)[rows, wanted]
    return -(weights * chances).sum() / weights.sum().clamp(min=1e-9)


def hinge(near: Tensor, far: Tensor, margin: float) -> Tensor:
    """PinSAGE's max-margin loss: max(0, far − near + margin)."""
    return functional.relu(far - (near - margin)).mean()


def negative_sampling(near: Tensor, far: Tensor, negatives: float) -> Tensor:
    """Cross-entropy with some `negatives` to each true pair: −ln σ(near) − Q·E[ln σ(−far)]."""
    return functional.softplus(-near).mean() + negatives * functional.softplus(far).mean()


def contrastive(left: Tensor, right: Tensor) -> Tensor:
    """Each row of `left` must pick out its own row of `right`, by dot product."""
    return -functional.log_softmax(left @ right.T, dim=1).diagonal().mean()


def batch_size(most: int, examples: int) -> int:
    """Whole groups: `most` examples, or fewer where that would draw each many times."""
    return min(most // _GROUP, 1 + examples // 8) * _GROUP


def products(queries: Tensor, near: Tensor, far: Tensor) -> tuple[Tensor, Tensor]:
    """Each query times its own `near` row, and times every `far` row of its group."""
    queries, near, far = (rows.unflatten(0, (-1, _GROUP)) for rows in (queries, near, far))
    return (queries * near).sum(dim=2, keepdim=True), queries @ far.mT
