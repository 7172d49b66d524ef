"""Traces and metrics, both read off a run's events once those are committed.

OpenTelemetry is imported only when the host has set up a provider.
"""
