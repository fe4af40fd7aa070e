from newcomer.evaluation.models import Average

__all__ = ["Average"]
