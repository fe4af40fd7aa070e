from newcomer.evaluation.split import EvaluationConfig as Plan

__all__ = ["Plan"]
