"""`MAS_TEST_FUZZ_EXAMPLES` makes the batch larger."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import schemathesis
from jsonschema import Draft202012Validator

EXAMPLES = os.environ.get("MAS_TEST_FUZZ_EXAMPLES", "12")
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance"
)


def test_the_document_is_valid(api):
    document = api.get("/openapi.json").json()
    schemathesis.openapi.from_dict(document).validate()
    for schema in document["components"]["schemas"].values():
        Draft202012Validator.check_schema(schema)


def runs_in_every_state(api):
    api.waiting("waiting")
    for run_id, note, status in (("done", "", "completed"), ("doubt", "crash", "failed")):
        api.waiting(run_id, note=note)
        api.approve(run_id)
        api.until(run_id, status)
    return ["waiting", "done", "doubt"]


@pytest.mark.timeout(10 * int(EXAMPLES))
def test_generated_requests_get_no_5xx_and_only_described_responses(api):
    document = api.get("/openapi.json").json()
    # Narrowed, so that valid requests reach real runs. Invalid ones are generated as well.
    ids = {"type": "string", "enum": runs_in_every_state(api)}
    for operations in document["paths"].values():
        for operation in operations.values():
            for parameter in operation.get("parameters", ()):
                if parameter["name"] in ("id", "before"):
                    parameter["schema"] = ids
    [served] = api.get("/v1/workflows").json()["workflows"]
    [question] = api.get("/v1/runs/waiting").json()["pending"]
    narrowed = {
        "NewRun": {"workflow": {"enum": ["Desk"]}, "input": served["input_schema"]},
        "Signal": {"name": {"enum": ["bonus"]}},
        "Response": {"value": question["schema"]},
    }
    for name, properties in narrowed.items():
        document["components"]["schemas"][name]["properties"] |= properties
    Path("openapi.json").write_text(json.dumps(document))
    # A stream that follows a waiting run never ends.
    Path("schemathesis.toml").write_text('[parameters]\n"query.follow" = "false"')
    options = {
        "--url": str(api.base_url),
        "--header": f"authorization: {api.headers['authorization']}",
        "--checks": CHECKS,
        "--phases": "coverage,fuzzing",
        "--max-examples": EXAMPLES,
        "--seed": "1",
    }
    command = [sys.executable, "-m", "schemathesis.cli", "run", "openapi.json"]
    command += [f"{name}={value}" for name, value in options.items()]
    direct = os.environ | {"no_proxy": "127.0.0.1"}
    done = subprocess.run(command, capture_output=True, text=True, env=direct)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Tested: 14" in done.stdout
    assert len(api.get("/v1/runs").json()["runs"]) > len(ids["enum"])
