"""A validated estimator at work: saved, loaded, and applied to new patients."""

from venule.prediction.applying import predict
from venule.prediction.predictor import Predictor
from venule.prediction.saving import load_predictor, save_predictor

__all__ = ["Predictor", "load_predictor", "predict", "save_predictor"]
