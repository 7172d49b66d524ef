# Workers, PostgreSQL and an OpenTelemetry collector. docs/runbook.md says how to start them.
name: mas-actors

x-worker: &worker
  build: { context: ../.., dockerfile: ops/deploy/Dockerfile }
  # Whatever else is in it, such as providers' keys, reaches the workers too.
  env_file: .env
  environment:
    MAS_DB: postgresql://mas@postgres/${DATABASE_NAME:-mas}
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    MAS_TOKEN: ${MAS_TOKEN:?set MAS_TOKEN in .env}
    OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
    OTEL_SERVICE_NAME: mas-actors
  volumes:
    - ${MAS_APP:-../../examples/approval}:/app:ro
  depends_on:
    postgres: { condition: service_healthy }
  restart: unless-stopped
  init: true
  # Longer than --grace and the 10 s for last commits. A kill before then leaves calls uncertain.
  stop_grace_period: 45s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  # A worker that also serves the API and the console.
  api:
    <<: *worker
    command: serve ${MAS_SERVE:-approval.mail --tools payments.py} --grace 30 --host 0.0.0.0
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/healthz", timeout=3)
      interval: 15s

  worker:
    <<: *worker
    command: serve ${MAS_SERVE:-approval.mail --tools payments.py} --grace 30 --no-http
    deploy: { replicas: 2 }

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: mas
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes: ["runs:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, as the server that makes a new database listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, mas]
      interval: 2s
      retries: 30
    restart: unless-stopped
    stop_grace_period: 60s

  collector:
    image: otel/opentelemetry-collector:0.130.0
    command: --config /etc/collector.yaml
    volumes: ["./collector.yaml:/etc/collector.yaml:ro"]
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  runs:
