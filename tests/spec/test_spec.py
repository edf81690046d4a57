import dataclasses
import json
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from runner.core.errors import InputError
from runner.core.source import schema
from runner.core.tasks import Limits
from runner.spec.loading import load_spec, parse_spec, public_spec, stored_spec
from runner.spec.model import EndpointSpec, FileSpec, PythonSpec, Spec
from runner.suites.prompts import PromptSpec
from tests.files.saved import ENCODINGS, refusal, save
from tests.support import ROOT

FIXTURE = ROOT / "tests" / "fixtures" / "v1" / "spec.yaml"
REFERENCE = "agent: reference\n"
ENDPOINT = "agent:\n  endpoint: http://localhost:8000/v1\n"


@pytest.fixture
def load(tmp_path):
    return lambda content: load_spec(save(tmp_path, content, "my run.yaml"))


def test_the_first_release_s_spec_opens_whole():
    spec = load_spec(FIXTURE)
    assert spec == Spec(
        name="every-key",
        dataset="mbpp",
        split="validation",
        challenge_tests=True,
        few_shot=2,
        prompt=PromptSpec(None, "Task {task_id}: {text}\n{tests}\n", "Answer with code.", ("\n\n\n",)),
        tasks=(511, 512),
        samples=5,
        pass_at=(1, 5),
        seed=7,
        agent=EndpointSpec(
            endpoint="http://localhost:8000/v1",
            model="my-model",
            api_key_env="MY_KEY",
            temperature=0.8,
            top_p=0.95,
            max_tokens=512,
            max_tokens_field="max_completion_tokens",
            omit=("seed",),
            headers={"X-Team": "evaluation"},
            extra_body={"top_k": 20, "chat_template_kwargs": {"enable_thinking": False}},
            concurrency=4,
            timeout_seconds=120,
            retries=3,
        ),
        sandbox=Limits(1_000_000, 512, 2.5),
        ray="ray://head:10001",
    )


def test_the_schema_the_records_and_the_manual_have_the_same_keys():
    rules, manual = schema("spec"), (ROOT / "docs" / "spec.md").read_text()
    Draft202012Validator.check_schema(rules)
    sections = {
        Spec: rules,
        Limits: rules["properties"]["sandbox"],
        EndpointSpec: rules["$defs"]["endpoint"],
        FileSpec: rules["$defs"]["samples_file"],
        PromptSpec: rules["$defs"]["prompt"],
    }
    for record, section in sections.items():
        # A run takes `expect` apart from its spec, and `fields` is a key under `dataset`.
        fields = {field.name for field in dataclasses.fields(record)} - {"dataset_fields"}
        assert set(section["properties"]) - {"expect"} == fields
        assert [key for key in section["properties"] if f"`{key}`" not in manual] == []


def test_defaults(load):
    assert load(REFERENCE) == Spec(name="my run", agent="reference")
    assert load(ENDPOINT).agent == EndpointSpec("http://localhost:8000/v1")
    assert load(ENDPOINT + "  api: completions").prompt == PromptSpec("paper")
    assert load(ENDPOINT + "prompt: {system: Be brief.}").prompt == PromptSpec("chat", system="Be brief.")
    names = ("mbpp-sanitized", "mbpp-plus", "demo", "{path: t.jsonl}")
    assert [load(f"{REFERENCE}dataset: {name}").split for name in names] == ["test", "all", "all", "all"]


def test_paths_are_relative_to_the_spec(load, tmp_path):
    spec = load("agent: {file: out/s.jsonl, extract: yes}\ndataset: {path: ~/t.jsonl}")
    assert spec.agent == FileSpec(tmp_path / "out" / "s.jsonl", extract=True)
    assert spec.dataset == Path.home() / "t.jsonl"
    assert load(REFERENCE + "dataset: t.jsonl").dataset == tmp_path / "t.jsonl"


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_gives_the_same_spec(load, encoding):
    assert load(ENCODINGS[encoding](FIXTURE.read_text())) == load_spec(FIXTURE)


def test_json_is_a_spec_too(load):
    assert load(json.dumps(yaml.safe_load(FIXTURE.read_text()), indent="\t")) == load_spec(FIXTURE)
    assert load(json.dumps({"name": "😀", "agent": "reference"})).name == "😀"


def test_a_spec_can_come_through_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, b"agent: {file: s.jsonl}")
    os.close(writing)
    assert load_spec(Path(f"/dev/fd/{reading}")).agent == FileSpec(Path("s.jsonl"))
    os.close(reading)


@pytest.mark.parametrize(
    ("line", "key", "value"),
    [
        ("split: Test", "split", "test"),
        ('few_shot: "3"', "few_shot", 3),
        ("few_shot: 3.0", "few_shot", 3),
        ("seed: 010", "seed", 10),
        ("sandbox: {steps: 5e6, cpu_seconds: '10.0'}", "sandbox", Limits()),
        ("sandbox:\n  steps: 5,000,000\n  memory_mb: 1_024", "sandbox", Limits()),
        ("sandbox:", "sandbox", Limits()),
        ("name: 2024", "name", "2024"),
        ("name: 1.10", "name", "1.10"),
        ("name: 2024-01-02", "name", "2024-01-02"),
        ("name: no", "name", "no"),
        ("name: <script>alert(1)</script>", "name", "<script>alert(1)</script>"),
        ("name: =1+1", "name", "=1+1"),
        ("dataset: MBPP+", "dataset", "mbpp-plus"),
        ("prompt: LM_eval", "prompt", PromptSpec("lm-eval")),
        ("tasks: [12, '11', Mbpp/13, 12]", "tasks", (11, 12, 13)),
        ("tasks: 11, 12", "tasks", (11, 12)),
        ("tasks: None", "tasks", None),
        ("pass_at: 1", "pass_at", (1,)),
        ("limit:", "limit", None),
        ("challenge_tests: 'True'", "challenge_tests", True),
        ("prompt: {stop: 'none'}", "prompt", PromptSpec(stop=("none",))),
        ("limit: &n 4\nseed: *n", "seed", 4),
        ("sandbox: {<<: {steps: 9, memory_mb: 64}, steps: 7}", "sandbox", Limits(7, 64)),
    ],
)
def test_what_people_type_gives_the_clean_value(load, line, key, value):
    assert repr(getattr(load(REFERENCE + line), key)) == repr(value)


def test_null_leaves_a_parameter_out_and_extra_fields_keep_their_types(load):
    agent = load(ENDPOINT + "  temperature: null\n  model: 7\n  extra_body: {a: '1', b: 1e-2, c: off, d: ~}").agent
    assert (agent.temperature, agent.model) == (None, "7")
    assert agent.extra_body == {"a": "1", "b": 0.01, "c": "off", "d": None}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (REFERENCE + "few_shots: 3", "line 2: few_shots: did you mean few_shot?"),
        (REFERENCE + "num_fewshot: 3", "line 2: num_fewshot: did you mean few_shot?"),
        (ENDPOINT + "  modle: m", "line 3: agent.modle: did you mean model?"),
        ("agent:\n  base_url: http://h", "line 2: agent.base_url: did you mean endpoint?"),
        (ENDPOINT + "temperature: 1", "line 3: temperature: this key belongs under agent"),
        (ENDPOINT + "  few_shot: 1", "line 3: agent.few_shot: this key belongs at the top level"),
        (ENDPOINT + "  file: s.jsonl", "line 2: agent.endpoint: an agent is an endpoint or a samples file, not both"),
        (REFERENCE + "split: tset", "line 2: split: 'tset' is unknown; did you mean test?"),
        (REFERENCE + "dataset: leetcode", "line 2: dataset: unknown value; choose from mbpp,"),
        ("agent: http://localhost", "line 1: agent: must be a mapping with `endpoint: URL`"),
        ("name: x", "line 1: agent: this key is required"),
        ("agent:", "line 1: agent: has no value"),
        (REFERENCE + "few_shot:", "line 2: few_shot: has no value"),
        (REFERENCE + "few_shot: three", "line 2: few_shot: must be a whole number"),
        (REFERENCE + "few_shot: true", "line 2: few_shot: must be a whole number"),
        (REFERENCE + "few_shot: 2.5", "line 2: few_shot: must be a whole number"),
        (REFERENCE + "few_shot: -1", "line 2: few_shot: must be at least 0"),
        (REFERENCE + "samples: 1e9", "line 2: samples: must be at most 100,000"),
        (REFERENCE + "tasks:\n- 11\n- x", "line 4: tasks: must be ids of the dataset"),
        (REFERENCE + "tasks: []", "line 2: tasks: cannot be empty"),
        (ENDPOINT + "  temperature: .nan", "line 3: agent.temperature: must be a finite number"),
        (ENDPOINT + "  extra_body: {a: 1e999}", "line 3: agent.extra_body.a: must be a finite number"),
        (REFERENCE + "limit: 1\ntasks: [11]", "line 2: limit: cannot be used with `tasks`"),
        (ENDPOINT + "pass_at: [1, 10]", "line 3: pass_at: pass@10 needs 10 samples"),
        (REFERENCE + "dataset: demo\nchallenge_tests: true", "line 3: challenge_tests: demo has none"),
        ("agent: {endpoint: 'localhost:8000'}", "line 1: agent.endpoint: must be an http:// or https:// address"),
        ("agent: {endpoint: 'http://h:99999'}", "line 1: agent.endpoint: the host or the port is not valid"),
        (ENDPOINT + "  api: anthropic\n  max_tokens: null", "line 4: agent.max_tokens: the anthropic API requires"),
        (REFERENCE + "prompt: {preset: chat, template: '{text}'}", "cannot be used with `preset`"),
        (REFERENCE + "prompt:\n  template: '{txt}'", "line 3: prompt.template: {txt} is not a placeholder; did you"),
        (REFERENCE + "prompt: {template: '{text} {code}'}", "never holds the reference solution"),
        (REFERENCE + "prompt: {template: '{text.__class__}'}", "is not a placeholder"),
        (REFERENCE + "prompt: {template: '{{text}}'}", "never shows the task"),
        (REFERENCE + "prompt: {template: '{text} {examples}'}", "after {examples}"),
        (REFERENCE + "seed: 1\nseed: 2", "line 3: seed: duplicate key, first set on line 2"),
        (ENDPOINT + "  api: chat\n  'api': json", "line 4: agent.api: duplicate key, first set on line 3"),
        (REFERENCE + "---\n" + REFERENCE, "line 2: a second YAML document"),
        ("agent:\n\tfile: x", "line 2: not valid YAML: a tab"),
        ("seed:\xa01\n" + REFERENCE, "line 1: not valid YAML: there is a no-break space"),
        (REFERENCE + 'name: "C:\\Users"', "line 2: not valid YAML: in double quotes"),
        (REFERENCE + 'name: "\\UFFFFFFFF"', "line 2: not valid YAML"),
        (REFERENCE + "name: 'open\nseed: 1\n", "line 2: not valid YAML: a quote is never closed"),
        (REFERENCE + "name: \x1b", "line 2: YAML does not allow the character U+001B"),
        (REFERENCE + "name: !!python/name:os.getcwd", "line 2: YAML tags are not supported"),
        (REFERENCE + "tasks: &a [*a]", "line 2: this alias has no finished anchor"),
        (REFERENCE.encode() + b"name: caf\xe9", "line 2: byte 0xe9 is not valid UTF-8"),
        ("- a", "line 1: a spec is a mapping"),
        ("# nothing\n---\n", "the spec is empty"),
    ],
)
def test_a_mistake_has_its_line_key_and_fix(load, text, message):
    found = refusal(load, text)
    assert message in found and "\n" not in found


def test_all_mistakes_are_listed_in_order(load):
    found = refusal(load, "seed: x\nagnt: reference\nlimit: 0").splitlines()
    assert [line.split(", ", 1)[1].split(": ")[:2] for line in found] == [
        ["line 1", "seed"],
        ["line 2", "agnt"],
        ["line 3", "limit"],
    ]


def test_limits(load):
    laughs = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    assert "aliases" in refusal(load, laughs)
    assert "aliases" in refusal(load, f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 100}]")
    assert "limit of 32 levels" in refusal(load, "a: " + "[" * 100_000)
    assert "limit of 1 MiB" in refusal(load, "#" * 2_000_000)
    assert "limit of 1 MiB" in refusal(load, ENCODINGS["gzip"]("#" * 2_000_000))


@pytest.mark.parametrize("secret", ["sk-madeUp0123456789abcdef", "hf_MadeUpMadeUpMadeUpMadeUp", "sk-madeup"])
@pytest.mark.parametrize(
    "text",
    [
        ENDPOINT + "  api_key_env: SECRET",
        ENDPOINT + "  api_key: SECRET",
        ENDPOINT + "  api_key SECRET\n  model: m",
        ENDPOINT + "  api_key_env: 'SECRET",
        ENDPOINT + "  api_key_env: *SECRET",
        ENDPOINT + "  api_key_env: !SECRET!x y",
        ENDPOINT + "  api_key_env: [SECRET]",
        ENDPOINT + "  SECRET: 1",
        ENDPOINT + "  api: SECRET",
        ENDPOINT + "  headers: Bearer SECRET",
        ENDPOINT + "  headers: {Authorization Bearer SECRET}",
        ENDPOINT + "  headers: {Authorization: Bearer: SECRET}",
        ENDPOINT + "  headers: {A: SECRET, A: SECRET}",
        ENDPOINT + "  headers: {A: SECRETé}",
        "agent: {endpoint: 'ftp://me:SECRET@host'}",
        "agent: {endpoint: 'http://me:SECRET/x@host'}",
        "agent: {endpoint: 'http://me:12#SECRET@host'}",
        "agent: https://me:SECRET@host/v1",
        "SECRET",
    ],
)
def test_no_error_quotes_a_secret(load, text, secret):
    assert secret not in refusal(load, text.replace("SECRET", secret))


@pytest.mark.parametrize("name", ["OPENAI_API_KEY", "my_key", "HUGGINGFACEHUB_API_TOKEN", "AZURE_GPT4O_KEY_2"])
def test_usual_variable_names_are_not_taken_for_keys(load, name):
    assert load(f"{ENDPOINT}  api_key_env: {name}").agent.api_key_env == name


def test_the_public_spec_holds_nothing_private(load):
    spec = load(
        "dataset: {path: /home/hush/t.jsonl}\nray: ray://me:hush@head:1\nagent:\n"
        "  endpoint: https://hush:hush@host:8/v1?key=hush#hush\n"
        "  headers: {X-Key: hush}\n  extra_body: {auth: {api_key: hush}, eos_token: end}"
    )
    public = public_spec(spec)
    assert "hush" not in json.dumps(public)
    assert (public["agent"]["endpoint"], public["dataset"]) == ("https://host:8/v1", {"path": "t.jsonl"})
    assert public["agent"]["extra_body"]["eos_token"] == "end"
    assert public_spec(load("agent: {file: /home/hush/s.jsonl}"))["agent"] == {"file": "s.jsonl", "extract": False}


@pytest.mark.parametrize("text", [FIXTURE.read_text(), REFERENCE, "agent: {file: s}\npass_at: 5"], ids=range(3))
def test_the_public_spec_is_a_spec(load, text):
    public = public_spec(load(text))
    Draft202012Validator(schema("spec")).validate(public)
    assert public_spec(stored_spec(public)) == public
    assert public_spec(load(json.dumps(public))) == public
    assert public_spec(load(yaml.safe_dump(public))) == public


def test_only_results_can_name_a_python_agent(load):
    spec = Spec(name="x", agent=PythonSpec())
    assert stored_spec(public_spec(spec)) == spec
    assert "agent: must be" in refusal(load, "agent: python")


def test_a_mapping_from_python(tmp_path):
    given = {"agent": {"file": Path("s.jsonl")}, "name": None, "split": None, "pass_at": (5, 1)}
    spec = parse_spec(given, base=tmp_path, source="grade", default_name="s")
    assert spec == Spec(name="s", agent=FileSpec(tmp_path / "s.jsonl"), pass_at=(1, 5))
    assert refusal(parse_spec, given | {"seed": object()}, base=tmp_path, source="grade", default_name="s").startswith(
        "grade: seed:"
    )


def test_a_spec_from_a_mapping_loads_no_heavy_library():
    code = (
        "import sys, pathlib, runner.suites, runner.samples, runner.spec.loading as s;"
        "s.parse_spec({'agent': {'file': 's'}}, base=pathlib.Path(), source='', default_name='s');"
        "print(sorted({'yaml', 'httpx2', 'jsonschema'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.integers(1, 39), st.text(" :-[]{},&*!|>'\"#?<\n\\ae0.", max_size=8))
def test_any_value_gives_a_spec_or_a_message(tmp_path_factory, line, value):
    text = FIXTURE.read_text().split("\n")
    text[line] = f"{text[line].partition(':')[0]}: {value}"
    try:
        spec = load_spec(save(tmp_path_factory.getbasetemp(), "\n".join(text)))
    except InputError as error:
        assert ", line " in str(error)
    else:
        assert public_spec(stored_spec(public_spec(spec))) == public_spec(spec)


def test_a_preamble_that_takes_gigabytes_to_compile_is_checked_in_little_memory():
    nested = "".join(f"{' ' * depth}try: f()\n{' ' * depth}finally:\n" for depth in range(16)) + " " * 16
    tracemalloc.start()
    try:
        assert stored_spec({"agent": "reference", "preamble": nested + "f()"}).preamble == nested + "f()"
        with pytest.raises(InputError, match="preamble: must be valid Python: 'return' outside function"):
            stored_spec({"agent": "reference", "preamble": nested + "return"})
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()
