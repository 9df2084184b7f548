"""The proof of the focal derivatives, made once for each version of the code."""

from cvn_assets.models.proof import Proof, prove_derivatives
from cvn_assets.store.artefact import Artefact, Made
from cvn_assets.store.fingerprints import code_version
from cvn_assets.store.home import Home


def proof_artefact(home: Home) -> Artefact:
    return Artefact(home.root / "focal_derivatives.json", code_version("models"))


def prove(home: Home) -> tuple[Made, Proof]:
    made = proof_artefact(home).ensure(lambda: prove_derivatives().model_dump_json(indent=1).encode())
    return made, Proof.model_validate_json(made.artefact.read())
