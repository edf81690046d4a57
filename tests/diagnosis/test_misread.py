"""Small files that once got a wrong score or a wrong warning. `expected.json` beside them has the right ones."""

import json

import pytest

from tests.support import SHARED

EXPECTED = SHARED / "misread" / "expected.json"
NAMES = list(json.loads(EXPECTED.read_text())) if EXPECTED.exists() else ["missing"]


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_the_score_and_the_warning(graded, shared, tmp_path, monkeypatch, name):
    case = json.loads(EXPECTED.read_text())[name]
    monkeypatch.chdir(EXPECTED.parent)
    results = graded(tmp_path, name, *case["options"])
    summary, warnings = results["summary"], results["warnings"]
    assert (summary["statuses"].get("passed", 0), summary["samples"]) == (case["passed"], case["of"])
    if case.get("warning"):
        assert any(case["warning"] in warning for warning in warnings), warnings
    elif "warning" in case:
        assert warnings == []
