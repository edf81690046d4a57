import json

import pytest

from runner.results.report import readable_transcript

CALL = {"id": "c1", "type": "function", "function": {"name": "bash", "arguments": '{"command": "ls\\npwd", "id": 7}'}}
MESSAGES = [
    {"role": "user", "content": "Write it.\nNow."},
    {"role": "assistant", "content": None, "tool_calls": [CALL], "extra": {"response": "again"}},
    {"role": "tool", "tool_call_id": "c1", "content": [{"type": "text", "text": "a.py"}]},
]
READABLE = """\
[user]
  Write it.
  Now.
[assistant]
  tool_calls:
    name: bash
    arguments:
      command:
        ls
        pwd
      id: 7
[tool]
  a.py"""


@pytest.mark.parametrize(
    "text", [json.dumps(MESSAGES, indent=1), json.dumps({"messages": MESSAGES}), "\n".join(map(json.dumps, MESSAGES))]
)
def test_messages(text):
    assert readable_transcript(text) == READABLE


def test_other_json_loses_nothing():
    steps = [{"id": 0, "text": "think", "ok": False, "output": "a\nb"}]
    assert readable_transcript(json.dumps(steps)) == "id: 0\ntext: think\nok: false\noutput:\n  a\n  b"


@pytest.mark.parametrize("text", ["plain\ntext", "12", "[]", 'nt": "cut at its start"}]', "[" * 100_000], ids=len)
def test_other_text_stays(text):
    assert readable_transcript(text) == text
