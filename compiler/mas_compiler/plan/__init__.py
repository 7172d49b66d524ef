"""From a validated document to what the executor walks."""
