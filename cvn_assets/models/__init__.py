"""From a fold and a recipe to a model, and from a model to scores.

`training` fits a recipe with the parts in `losses`, `learners` and `calibration`. The result is a `model`,
which is saved with the parts in `model_file` and applied to users' files by `scoring`. `estimator` offers
the same training to scikit-learn.

Making features and labels belongs in `dataset`, judging one model against another in `evaluation`, and
choosing what to train or where to keep it in `pipeline`.
"""
