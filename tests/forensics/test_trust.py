import json

import pytest

from cvn_assets import InvariantVerdict, diagnose
from cvn_assets.errors import InputError
from cvn_assets.settings.limits import ForensicLimits
from tests.forensics.folds import errors, table


def strong():
    return table(strength=2.5).assign(
        x2=lambda frame: frame["x0"] + 0.1 * frame["x2"], x3=lambda frame: frame["x1"] + 0.1 * frame["x3"]
    )


def test_vouching_lifts_the_suspicion_of_the_named_columns_only():
    first, *others = diagnose(strong()).suspected_columns
    limits = ForensicLimits.checked({"trusted_columns": [first, "x5"]}).changed(nan_ratio_threshold=0.6)
    verdict = diagnose(strong(), **limits.model_dump())
    assert others
    assert (verdict.suspected_columns, verdict.trusted_columns) == (others, [first])
    assert InvariantVerdict.model_validate_json(verdict.model_dump_json()).trusted_columns == [first]


def test_vouching_does_not_lift_evidence():
    verdict = diagnose(table().assign(copy=lambda frame: frame["label"]), trusted_columns=["copy"])
    assert (errors(verdict), verdict.trusted_columns) == (["label_copy"], [])


def test_one_name_is_not_taken_for_a_list_of_letters():
    with pytest.raises(InputError, match="trusted_columns"):
        diagnose(table(), trusted_columns="x0")


def test_a_verdict_stored_without_trust_keeps_its_suspicions_open():
    verdict = diagnose(strong())
    stored = verdict.model_dump(exclude={"results": {"__all__": {"findings": {"__all__": {"trusted"}}}}})
    assert InvariantVerdict.model_validate_json(json.dumps(stored)) == verdict
