"""What each model is, in a line for an owner who has not read the papers."""

from inspect import cleandoc

from newcomer.core.model import Model
from newcomer.models import registry

_FEDERATED = "Trained without collecting histories."
_BUILT_IN = {
    "blend": "Combines many signals, such as likes, text and attributes, with a trained ranker.",
    "ginrec": "A neural network over the graph of users, items and their attributes.",
    "popular": "The most liked items, the same for everyone.",
    "content": "Items whose text and attributes are like those of what a person liked.",
    "ease": "Learns how much a like of each item predicts a like of every other.",
    "knn": "Items that are liked by the same people as what a person liked.",
    "als": "Learns a few numbers for each item and each person's taste (matrix factorisation).",
    "bpr-mf": "Matrix factorisation that learns to put liked items above the others.",
    "graphsage": "Finds similar items with a neural network over their attributes and links.",
    "pinsage": "A neural network over items' content and the items that are liked with them.",
    "idcf": "Describes a person as a mixture of well-known users.",
    "fr-csu": f"Made for new users, from their attributes and first events. {_FEDERATED}",
    "fedmf": f"Matrix factorisation. {_FEDERATED}",
    "fedncf": f"A neural network over users and items. {_FEDERATED}",
    "fedmvmf": f"Matrix factorisation that also reads attributes. {_FEDERATED}",
    "feddcn": f"A deep and cross network over attributes and content. {_FEDERATED}",
    "fedwdr": f"A wide and deep network over attributes and content. {_FEDERATED}",
    "fedppr": f"Matches a person's attributes to items' content. {_FEDERATED}",
    "ifedncf": f"A neural network that also reads items' content. {_FEDERATED}",
    "ipfedrec": f"Each person's own scoring of items and their content. {_FEDERATED}",
}
UNDESCRIBED = "Your own model."


def description(model: Model) -> str:
    """For a model that is not built in, the first line of its docstring."""
    if model.name in _BUILT_IN and is_registered(model):
        return _BUILT_IN[model.name]
    return cleandoc(type(model).__doc__ or UNDESCRIBED).partition("\n")[0]


def is_registered(model: Model) -> bool:
    """Whether `fit` would find this very model by its name."""
    return model.name in registry.names() and registry.find(model.name) is type(model)
