# The platform in containers, with Metabase. `make compose` generates the passwords and starts it.
# docs/deployment.md describes the services and the settings.
name: stroomlijn

x-addresses: &addresses
  STROOMLIJN_KAFKA: kafka:19092
  STROOMLIJN_DATABASE_URL: postgresql://stroomlijn:${POSTGRES_PASSWORD:?run make compose}@postgres:5432/stroomlijn

x-service: &service
  restart: unless-stopped
  logging:
    driver: local

x-healthcheck-timing: &healthcheck-timing
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 5m

x-stroomlijn: &stroomlijn
  <<: *service
  build: .
  init: true
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - path: settings.env
      required: false
  environment: *addresses
  volumes:
    - home:/var/lib/stroomlijn
  depends_on:
    migrate: {condition: service_completed_successfully}

x-airflow: &airflow
  <<: *stroomlijn
  environment:
    <<: *addresses
    AIRFLOW__API__HOST: 0.0.0.0
    AIRFLOW__API__PORT: "8080"
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://airflow:8080/execution/

x-postgres: &postgres
  <<: *service
  # Existing volumes hold version 15 data directories, which no other major version opens.
  image: postgres:15.18-bookworm
  healthcheck:
    <<: *healthcheck-timing
    # Over TCP: while the image initialises a cluster, a temporary server listens on the Unix socket.
    test: [CMD, pg_isready, --host, 127.0.0.1]

services:
  kafka:
    <<: *service
    image: apache/kafka:4.4.0
    environment:
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_NODE_ID: "1"
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:${KAFKA_PORT:-9092}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_DEFAULT_REPLICATION_FACTOR: "1"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: "1"
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: "1"
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_BROKER_SESSION_TIMEOUT_MS: "6000"
      KAFKA_BROKER_HEARTBEAT_INTERVAL_MS: "1000"
      KAFKA_LOG_ROLL_HOURS: "24"
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: "1"
    ports:
      - 127.0.0.1:${KAFKA_PORT:-9092}:9092
    volumes:
      - kafka:/var/lib/kafka/data
    stop_grace_period: 30s
    healthcheck:
      <<: *healthcheck-timing
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:19092"]
      # Each check starts a JVM.
      interval: 30s
      timeout: 30s

  postgres:
    <<: *postgres
    command:
      - postgres
      - --timezone=UTC
      - --log_timezone=UTC
      - --shared_buffers=512MB
      - --work_mem=64MB
      - --maintenance_work_mem=256MB
      - --max_wal_size=4GB
      - --max_locks_per_transaction=512
      - --random_page_cost=1.1
      - --jit=off
      - --log_min_error_statement=panic
    environment:
      POSTGRES_USER: stroomlijn
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make compose}
      POSTGRES_INITDB_ARGS: --auth-host=scram-sha-256 --encoding=UTF8 --locale=C
    # Parallel queries keep their hash tables in shared memory.
    shm_size: 1gb
    ports:
      - 127.0.0.1:${POSTGRES_PORT:-5432}:5432
    volumes:
      - postgres:/var/lib/postgresql/data
    stop_grace_period: 1m

  # Creates or migrates the tables, roles and topics, and exits.
  migrate:
    <<: *stroomlijn
    command: [stroomlijn, up, --only, "kafka,postgres"]
    restart: "no"
    depends_on:
      kafka: {condition: service_healthy}
      postgres: {condition: service_healthy}

  # Workers have no local state. The consumer group assigns the partitions to the replicas.
  stream:
    <<: *stroomlijn
    command: [stroomlijn, serve, stream-0]
    environment:
      <<: *addresses
      STROOMLIJN_STREAM_BIND: 0.0.0.0
      STROOMLIJN_STREAM_PORT: "6066"
    volumes: []
    deploy:
      replicas: ${WORKERS:-1}
    healthcheck:
      <<: *healthcheck-timing
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:6066/health"]

  airflow:
    <<: *airflow
    command: [stroomlijn, serve, airflow-api]
    ports:
      - 127.0.0.1:${AIRFLOW_PORT:-8080}:8080
    healthcheck:
      <<: *healthcheck-timing
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/api/v2/monitor/health"]

  airflow-scheduler:
    <<: *airflow
    command: [stroomlijn, serve, airflow-scheduler]
    depends_on:
      airflow: {condition: service_healthy}
    healthcheck:
      <<: *healthcheck-timing
      test:
        - CMD-SHELL
        - curl --silent http://airflow:8080/api/v2/monitor/health | grep -q '"scheduler":{"status":"healthy"'

  airflow-dags:
    <<: *airflow
    command: [stroomlijn, serve, airflow-dags]
    depends_on:
      airflow: {condition: service_healthy}
    healthcheck:
      <<: *healthcheck-timing
      test:
        - CMD-SHELL
        - curl --silent http://airflow:8080/api/v2/monitor/health | grep -q '"dag_processor":{"status":"healthy"'

  watchdog:
    <<: *stroomlijn
    command: [stroomlijn, serve, watchdog]
    healthcheck:
      <<: *healthcheck-timing
      test: [CMD-SHELL, 'find "$$STROOMLIJN_HOME/run/watchdog.pulse" -mmin -65 | grep -q .']

  dashboard:
    <<: *stroomlijn
    command: [stroomlijn, serve, dashboard]
    environment:
      <<: *addresses
      STROOMLIJN_DASHBOARD_HOST: 0.0.0.0
      STROOMLIJN_DASHBOARD_PORT: "8501"
      STREAMLIT_SERVER_ALLOWED_HOSTS: 127.0.0.1 localhost ${DASHBOARD_NAME:-}
    ports:
      - 127.0.0.1:${DASHBOARD_PORT:-8501}:8501
    healthcheck:
      <<: *healthcheck-timing
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8501/_stcore/health"]

  # Metabase's application database, on a separate server from the warehouse.
  metabase-database:
    <<: *postgres
    environment:
      POSTGRES_USER: metabase
      POSTGRES_PASSWORD: ${METABASE_DATABASE_PASSWORD:?run make compose}
    volumes:
      - metabase:/var/lib/postgresql/data

  metabase:
    <<: *service
    # The long-term support line.
    image: metabase/metabase:v0.64.8.3
    environment:
      MB_DB_TYPE: postgres
      MB_DB_HOST: metabase-database
      MB_DB_PORT: "5432"
      MB_DB_DBNAME: metabase
      MB_DB_USER: metabase
      MB_DB_PASS: ${METABASE_DATABASE_PASSWORD:?run make compose}
      MB_ENCRYPTION_SECRET_KEY: ${METABASE_ENCRYPTION_KEY:?run make compose}
      MB_SITE_URL: http://localhost:${METABASE_PORT:-3000}
      MB_ANON_TRACKING_ENABLED: "false"
      MB_CHECK_FOR_UPDATES: "false"
      MB_LOAD_SAMPLE_CONTENT: "false"
      MB_ENABLE_PUBLIC_SHARING: "false"
      MB_REPORT_TIMEZONE: Europe/Amsterdam
      MB_START_OF_WEEK: monday
      JAVA_TIMEZONE: Europe/Amsterdam
    ports:
      - 127.0.0.1:${METABASE_PORT:-3000}:3000
    depends_on:
      metabase-database: {condition: service_healthy}
    healthcheck:
      <<: *healthcheck-timing
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:3000/api/health"]

  # Initialises Metabase, creates or updates the dashboards, and exits.
  metabase-sync:
    <<: *stroomlijn
    command: [stroomlijn, metabase, sync]
    restart: "no"
    environment:
      <<: *addresses
      STROOMLIJN_METABASE_URL: http://metabase:3000
      STROOMLIJN_METABASE_EMAIL: ${METABASE_EMAIL:-admin@example.org}
      STROOMLIJN_METABASE_PASSWORD: ${METABASE_PASSWORD:?run make compose}
    depends_on:
      migrate: {condition: service_completed_successfully}
      metabase: {condition: service_healthy}

  # Loads CBS tables and a week of simulated readings, runs the batch, and keeps publishing readings.
  demo:
    <<: *stroomlijn
    profiles: [demo]
    command: [stroomlijn, demo, --feed-only]
    depends_on:
      stream: {condition: service_healthy}

volumes:
  home:
  kafka:
  metabase:
  postgres:
