"""Faults whose own folders test them on SQLite alone."""

# ruff: noqa: F401
import pytest

from agents.conftest import engine_with, solo
from agents.test_deltas import test_text_streamed_before_a_cancellation_is_kept_and_never_used
from agents.test_spending import crowd, test_sub_agents_share_one_total_across_a_restart
from telemetry.test_spans import (
    broken,
    desk,
    engine,
    test_a_run_is_one_trace_under_its_caller_across_a_wait_and_a_restart,
    traces,
)


@pytest.fixture
def db(cluster):
    return cluster.emptied()
