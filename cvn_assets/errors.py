"""What callers may catch. Each message is one line that names the cause and, where known, the fix."""


class CvnError(Exception):
    """Base of every error that this package raises on purpose."""


class InputError(CvnError, ValueError):
    """A file, table or argument cannot be used as given."""


class SettingsError(InputError):
    """A setting is unknown or out of range."""


class MissingFeatureError(InputError):
    """A table lacks a column that the model was trained on."""


class LookAheadError(InputError):
    """A feature changes when later bars are taken away."""


class ModelFileError(InputError):
    """A saved model is damaged, or was written by a newer release."""


class TrainingError(CvnError):
    """A fit gave no usable model."""


class ConstantModelError(TrainingError):
    """The model gives every row the same score."""


class DivergedFitError(TrainingError):
    """The loss or the margins stopped being finite, or the loss ran away."""


class DerivativeError(TrainingError):
    """The focal gradient or Hessian failed its proof or its finite-difference check."""


class NoDivergenceError(CvnError, RuntimeError):
    """`run_step4_invariants` did not locate a divergence."""


class NotClearedError(CvnError):
    """A fold has no current, clean forensic verdict, so nothing may train on it."""


class StaleError(CvnError):
    """Stored work is missing, damaged, or was made from other data or settings."""


class LockRefusedError(CvnError):
    """The decision cannot be adopted, or there is nothing to roll back to."""


class FetchError(CvnError):
    """An exchange could not be reached, or refused the request."""


class StorageError(CvnError):
    """The database, the bucket or the message broker could not be reached, or refused a write."""
