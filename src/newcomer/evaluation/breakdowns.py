from newcomer.evaluation.experiment import bins

__all__ = ["TITLES", "bins"]

TITLES = {
    "history": "Likes shown",
    "popularity": "Share of those likes that are of popular items",
    "history-equal-likes": "Likes shown, in bins that hold as many likes each",
}
