"""Generated workflows, run by the engine and judged by a reference interpreter."""
