receivers:
  otlp:
    protocols:
      http:
        # Only the Compose network reaches it: its port is not published.
        endpoint: 0.0.0.0:4318

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 400
  batch: {}

exporters:
  # It logs a line for each span and metric. Add your backend's exporter, and list it below.
  debug:
    verbosity: normal

service:
  pipelines:
    traces: &pipeline
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [debug]
    metrics: *pipeline
