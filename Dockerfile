FROM python:3.14.8-slim-bookworm AS build
# Faust has no wheel for Arm, and builds from source there.
RUN apt-get update && apt-get install --yes --no-install-recommends build-essential
WORKDIR /source
COPY requirements.lock .
# --no-deps, because the lock file overrides two requirements: see [tool.uv] in pyproject.toml.
RUN pip install --no-cache-dir "$(grep '^uv==' requirements.lock)" \
    && python -m venv --without-pip /opt/stroomlijn \
    && uv pip install --no-cache --compile-bytecode --python /opt/stroomlijn --no-deps -r requirements.lock
COPY . .
RUN uv pip install --no-cache --compile-bytecode --python /opt/stroomlijn --no-deps .

FROM python:3.14.8-slim-bookworm
# curl runs the health checks, and the PostgreSQL client the backups. The client has the server's major
# version, because PostgreSQL 15 rejects the `SET transaction_timeout` that pg_restore 17 and later emit.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends curl postgresql-client-15 tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 stroomlijn \
    && install --directory --owner stroomlijn --group stroomlijn --mode 700 /var/lib/stroomlijn
COPY --from=build /opt/stroomlijn /opt/stroomlijn
ENV PATH=/opt/stroomlijn/bin:$PATH STROOMLIJN_HOME=/var/lib/stroomlijn DO_NOT_TRACK=1 PYTHONUNBUFFERED=1
USER stroomlijn
WORKDIR /home/stroomlijn
CMD ["stroomlijn", "--help"]
