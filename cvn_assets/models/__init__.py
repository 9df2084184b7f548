"""The focal loss and its proof, boosting, calibrators, the estimator and the saved model."""
