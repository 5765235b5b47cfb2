name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      # The upgrade test installs the previous release from the git history, on Python 3.11.
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - uses: actions/setup-java@v6
        with:
          distribution: temurin
          java-version: "25"
      - uses: actions/cache@v6
        with:
          path: ~/.cache/stroomlijn
          key: kafka-${{ hashFiles('stroomlijn/stack/pom.xml') }}
      - run: make test-all

  compose:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - uses: actions/setup-java@v6
        with:
          distribution: temurin
          java-version: "25"
      - run: make setup
      - name: Start the platform with two workers, and sync Metabase
        run: make compose WORKERS=2
      - name: Ingest and settle one day of simulated readings
        run: |
          docker compose run --rm --no-deps migrate sh -ec '
            stroomlijn meters simulate --meters 20 --days 1
            stroomlijn wait
            stroomlijn batch
            stroomlijn sql --format csv "select count(*) from marts.dim_meter" | grep -x 20'
      - name: Test against the real Metabase
        run: |
          . ./.env
          instance_directory="$RUNNER_TEMP/instance"
          mkdir -m 700 "$instance_directory"
          echo "STROOMLIJN_DATABASE_URL=postgresql://stroomlijn:$POSTGRES_PASSWORD@127.0.0.1:5432/stroomlijn" \
            >"$instance_directory/settings.env"
          export STROOMLIJN_TEST_METABASE_HOME="$instance_directory"
          export STROOMLIJN_TEST_METABASE_URL=http://localhost:3000
          export STROOMLIJN_TEST_METABASE_EMAIL=admin@example.org
          export STROOMLIJN_TEST_METABASE_PASSWORD="$METABASE_PASSWORD"
          export STROOMLIJN_TEST_METABASE_WAREHOUSE_ADDRESS=postgres:5432
          .venv/bin/pytest tests/dashboards/test_metabase.py -k real
      - if: failure()
        run: docker compose logs --tail 200
