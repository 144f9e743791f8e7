# A team's server. It needs three secrets in .env: see docs/team.md.
name: translateeval

x-program: &program
  build:
    context: .
    args:
      TRANSLATION_EVAL_CONDA_CHANNEL: ${TRANSLATION_EVAL_CONDA_CHANNEL:-conda-forge}
  init: true
  restart: unless-stopped
  # Workers save the replies to their open judge calls, for up to two minutes.
  stop_grace_period: 130s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Any other TRANSLATION_EVAL_* setting may stand there too.
  env_file:
    - path: .env
      required: false
  environment:
    TRANSLATION_EVAL_HOME: /data
    TRANSLATION_EVAL_DATABASE_URL: postgresql://translateeval:${POSTGRES_PASSWORD:?see docs/team.md}@postgres:5432/translateeval
    TRANSLATION_EVAL_REDIS_URL: redis://:${REDIS_PASSWORD:?see docs/team.md}@redis:6379/0
    TRANSLATION_EVAL_SECRET_KEY: ${TRANSLATION_EVAL_SECRET_KEY:?see docs/team.md}
  healthcheck:
    test: [CMD, python, -m, translateeval.local.probe]
    interval: 10s
    timeout: 15s
    retries: 3
    # An upgrade backs up and migrates first. A success ends this period at once.
    start_period: 1h
  logging: &logging
    driver: local

services:
  # The pages and the API, with one worker for each queue. Imports are staged in its volume.
  web:
    <<: *program
    command: [translateeval, serve, --host, 0.0.0.0, --port, "8000", --no-browser]
    ports:
      - ${TRANSLATION_EVAL_HOST:-127.0.0.1}:${TRANSLATION_EVAL_PORT:-8000}:8000
    volumes:
      - data:/data
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }

  # More scoring, with no volume: docker compose up -d --scale worker=4
  worker:
    <<: *program
    command: [translateeval, worker]
    depends_on:
      web: { condition: service_healthy }

  postgres:
    image: postgres:18
    user: postgres
    restart: unless-stopped
    stop_grace_period: 1m
    shm_size: 512m
    command:
      - postgres
      - --max_connections=200
      - --shared_buffers=256MB
      - --work_mem=16MB
      - --maintenance_work_mem=128MB
      - --max_wal_size=2GB
      - --random_page_cost=1.1
      - --jit=off
    environment:
      POSTGRES_USER: translateeval
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/team.md}
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C --lc-ctype=C.UTF-8
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, because the server that first creates the database listens on its socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=translateeval]
      interval: 5s
      start_period: 10m
    logging: *logging

  # Nothing is saved: Postgres records what is left to do, and lost messages are sent again.
  redis:
    image: redis:8
    user: redis
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?see docs/team.md}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?see docs/team.md}
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s
    logging: *logging

volumes:
  data:
  postgres:
