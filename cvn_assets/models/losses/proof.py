"""Evidence that the derivatives which training uses are those of the focal loss.

The loss is written here a second time, straight from its definition, as the reference for both checks.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from cvn_assets.dataset.fold import Split
from cvn_assets.errors import DerivativeError
from cvn_assets.models.losses import focal
from cvn_assets.models.losses.objective import Objective
from cvn_assets.settings.training import Loss

STEP = 1e-5
TOLERANCE = 1e-4

_MARGINS = np.linspace(-12, 12, 97)
_GAMMAS, _ALPHAS, _SMOOTHINGS = (0, 0.5, 1, 2, 4, 10), (0.25, 0.5, 0.75), ((0, 0), (0.15, 0.05))


class Proof(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")

    symbolic_ok: bool
    finite_difference_ok: bool
    max_gradient_error: float
    max_hessian_error: float
    gradient: str
    """Of the loss with respect to the margin, where p is the margin's sigmoid and y the label."""
    hessian: str

    @property
    def passed(self) -> bool:
        return self.symbolic_ok and self.finite_difference_ok

    def require(self) -> None:
        """Raise unless training may go ahead."""
        if not self.passed:
            failed = "finite-difference check" if self.symbolic_ok else "symbolic proof"
            raise DerivativeError(f"the focal derivatives failed their {failed}; reinstall cvn-assets")


def prove_derivatives() -> Proof:
    """Prove the formulas with SymPy, then check the training objective against finite differences."""
    import sympy

    p, y, gamma, alpha = symbols = sympy.symbols("p y gamma alpha", positive=True)
    loss = -y * alpha * (1 - p) ** gamma * sympy.log(p) - (1 - y) * (1 - alpha) * p**gamma * sympy.log(1 - p)
    # The sigmoid's own derivative is p (1 − p).
    gradient = loss.diff(p) * p * (1 - p)
    hessian = gradient.diff(p) * p * (1 - p)

    coded_loss = coded_gradient = coded_hessian = 0
    for sign, weight, p_t in ((1, y * alpha, p), (-1, (1 - y) * (1 - alpha), 1 - p)):
        descent, curvature = focal.class_derivatives(p_t, 1 - p_t, -sympy.log(p_t), gamma, weight)
        coded_loss += weight * focal.class_loss(1 - p_t, -sympy.log(p_t), gamma)
        coded_gradient -= sign * descent
        coded_hessian += curvature

    # With the powers and logarithms as unknowns, each difference is a rational function: zero or not.
    opaque = {term: sympy.Dummy() for term in (p**gamma, (1 - p) ** gamma, sympy.log(p), sympy.log(1 - p))}
    fractions, *_ = sympy.field([*symbols, *opaque.values()], sympy.QQ)
    gaps = (loss - coded_loss, gradient - coded_gradient, hessian - coded_hessian)
    errors = _finite_difference_errors(sympy.lambdify(symbols, [loss, gradient], [{"log": np.log}]))
    return Proof(
        symbolic_ok=all(fractions.from_expr(gap.xreplace(opaque)) == 0 for gap in gaps),
        finite_difference_ok=bool((errors <= TOLERANCE).all()),
        max_gradient_error=errors[1],
        max_hessian_error=errors[2],
        gradient=str(coded_gradient),
        hessian=str(coded_hessian),
    )


def _finite_difference_errors(reference: Callable[..., list[NDArray]]) -> NDArray:
    """The largest errors of the stopping metric, the gradient and the Hessian. NaN is kept, and fails."""
    margins = np.tile(_MARGINS, 2)
    labels = np.repeat([0.0, 1.0], len(_MARGINS))
    weights = np.linspace(0.5, 1.5, len(labels))
    rows = Split(np.empty((len(labels), 0), np.float32), labels, weight=weights)
    errors = []
    for gamma, alpha, (eps_buy, eps_hold) in product(_GAMMAS, _ALPHAS, _SMOOTHINGS):
        targets = labels * (1 - eps_buy) + (1 - labels) * eps_hold
        below, at, above = (
            np.array(reference(1 / (1 + np.exp(-margins - shift)), targets, gamma, alpha))
            for shift in (-STEP, 0, STEP)
        )
        gradient, hessian = (above - below) / (2 * STEP)
        objective = Objective(rows, rows, Loss(gamma=gamma, alpha=alpha, eps_buy=eps_buy, eps_hold=eps_hold))
        coded = np.array(objective.derivatives(margins.astype(np.float32))) / (objective.scale * weights)
        errors.append(
            [
                abs(objective.val_loss(margins.astype(np.float32)) - np.average(at[0], weights=weights)),
                np.abs(coded[0] - gradient).max(),
                np.abs(coded[1] - np.maximum(hessian, 0)).max(),
            ]
        )
    return np.max(errors, axis=0)
