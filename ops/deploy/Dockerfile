# The engine alone. Mount your workflows and tools at /app, or build on this image.
# From the repository's root: docker build -f ops/deploy/Dockerfile -t mas-actors .
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv==0.14.0
WORKDIR /source
COPY . .
RUN UV_PROJECT_ENVIRONMENT=/opt/mas-actors uv sync --locked --no-dev --no-editable \
    --all-extras --compile-bytecode --link-mode copy

FROM python:3.11-slim
COPY --from=build /opt/mas-actors /opt/mas-actors
RUN useradd --uid 10001 --no-create-home --home-dir /data mas-actors \
    && install -d -o mas-actors -g mas-actors -m 700 /data
ENV PATH=/opt/mas-actors/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    MAS_DB=/data/runs.db
USER 10001
WORKDIR /app
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["mas-actors"]
CMD ["--help"]
