# The production stack; docs/guides/deployment.md explains it. The two passwords go into addresses, so make
# them of letters and digits: `openssl rand -hex 24`.
name: kernelgate

x-service: &service
  build: {context: ., target: service}
  environment:
    KERNELGATE_HOME: /var/lib/kernelgate
    KERNELGATE_DATABASE__URL: postgresql://kernelgate:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/kernelgate
    KERNELGATE_BROKER__URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
    KERNELGATE_BROKER__WORKER_URL: ${KERNELGATE_BROKER_WORKER_URL:-}
    KERNELGATE_SERVER__PUBLIC_URL: ${KERNELGATE_PUBLIC_URL:-http://localhost:8000}
  volumes:
    - &home service-home:/var/lib/kernelgate
    - &settings ${KERNELGATE_CONFIG:-./deploy/kernelgate.toml}:/var/lib/kernelgate/kernelgate.toml:ro
  networks: [data]
  init: true
  cap_drop: [ALL]
  depends_on: &ready
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

# A worker has no route to PostgreSQL, and none of the service's settings.
x-worker: &worker
  networks: [fleet]
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 20s
  healthcheck:
    test: [CMD-SHELL, "find /var/lib/kernelgate/pulse -mmin -2 | grep -q ."]
    interval: 10s
    start_period: 2m

services:
  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: kernelgate
      POSTGRES_DB: kernelgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    command: [postgres, -c, max_connections=300]
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [data]
    restart: unless-stopped
    healthcheck:
      # Over TCP, since the image's first-run server answers on its socket before the real one.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, kernelgate]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    # It holds only messages and users, and the scheduler restores both.
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    networks: [data, fleet]
    restart: unless-stopped
    healthcheck:
      test: [CMD-SHELL, "redis-cli -h 127.0.0.1 -p 6379 ping | grep -q PONG"]
      interval: 2s
      retries: 30

  migrate:
    <<: *service
    command: [kernelgate, migrate]
    depends_on:
      postgres: {condition: service_healthy}

  service:
    <<: *service
    command: [kernelgate, serve, --host, 0.0.0.0, --port, "8000", --log-format, json]
    ports: ["${KERNELGATE_LISTEN:-127.0.0.1:8000}:8000"]
    networks: [data, fleet]
    restart: unless-stopped
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:8000/healthz')"]
      interval: 5s
      start_period: 1m

  scheduler:
    <<: *service
    command: [kernelgate, scheduler, --no-tasks, --pulse-file, /tmp/pulse, --log-format, json]
    restart: unless-stopped
    healthcheck: &pulse
      test: [CMD-SHELL, "find /tmp/pulse -mmin -1 | grep -q ."]
      interval: 10s
      start_period: 1m
    depends_on:
      <<: *ready
      tasks: {condition: service_started}

  # It fetches, merges, reads reports and judges. For more: `docker compose up --scale tasks=4`.
  tasks:
    <<: *service
    command: [kernelgate, tasks, --pulse-file, /tmp/pulse, --log-format, json]
    restart: unless-stopped
    healthcheck: *pulse

  cpu-token:
    <<: *service
    command: [sh, -c, "kernelgate pool add cpu && kernelgate token create --pool cpu --output /run/kernelgate-token/token"]
    volumes: [*home, *settings, "cpu-token:/run/kernelgate-token"]

  cpu-worker:
    <<: *worker
    build: {context: ., target: worker, args: {EXTRAS: "${CPU_WORKER_EXTRAS-paddle}"}}
    command: >-
      kernelgate worker --name cpu-1 --url http://service:8000 --allow-plaintext
      --token-file /run/kernelgate-token/token --home /var/lib/kernelgate --log-format json
    volumes: ["cpu-worker:/var/lib/kernelgate", "cpu-token:/run/kernelgate-token:ro"]
    depends_on:
      service: {condition: service_healthy}
      cpu-token: {condition: service_completed_successfully}

  xpu-token:
    <<: *service
    profiles: [xpu]
    command: [sh, -c, "kernelgate pool add xpu && kernelgate token create --pool xpu --output /run/kernelgate-token/token"]
    volumes: [*home, *settings, "xpu-token:/run/kernelgate-token"]

  xpu-worker:
    <<: *worker
    profiles: [xpu]
    build: {context: ., target: worker, args: {BASE: "${XPU_BASE_IMAGE:-python:3.11-slim-bookworm}"}}
    command: >-
      kernelgate worker --name xpu-1 --url http://service:8000 --allow-plaintext
      --token-file /run/kernelgate-token/token --home /var/lib/kernelgate --log-format json
      --config /etc/kernelgate/worker.toml
    devices: [/dev/xpuctrl, /dev/xpu0, /dev/xpu1]
    shm_size: 32gb
    volumes:
      - xpu-worker:/var/lib/kernelgate
      - xpu-token:/run/kernelgate-token:ro
      - ./deploy/worker-xpu.toml:/etc/kernelgate/worker.toml:ro
      - /usr/local/bin/xpu-smi:/usr/local/bin/xpu-smi:ro
    depends_on:
      service: {condition: service_healthy}
      xpu-token: {condition: service_completed_successfully}

  metax-token:
    <<: *service
    profiles: [metax]
    command: [sh, -c, "kernelgate pool add metax && kernelgate token create --pool metax --output /run/kernelgate-token/token"]
    volumes: [*home, *settings, "metax-token:/run/kernelgate-token"]

  metax-worker:
    <<: *worker
    profiles: [metax]
    build: {context: ., target: worker, args: {BASE: "${METAX_BASE_IMAGE:-python:3.11-slim-bookworm}"}}
    command: >-
      kernelgate worker --name metax-1 --url http://service:8000 --allow-plaintext
      --token-file /run/kernelgate-token/token --home /var/lib/kernelgate --log-format json
      --config /etc/kernelgate/worker.toml
    devices: [/dev/mxcd, /dev/dri]
    group_add: [video]
    shm_size: 32gb
    ulimits: {memlock: -1}
    volumes:
      - metax-worker:/var/lib/kernelgate
      - metax-token:/run/kernelgate-token:ro
      - ./deploy/worker-metax.toml:/etc/kernelgate/worker.toml:ro
    depends_on:
      service: {condition: service_healthy}
      metax-token: {condition: service_completed_successfully}

networks:
  data:
  fleet:

volumes:
  postgres:
  service-home:
  cpu-token:
  cpu-worker:
  xpu-token:
  xpu-worker:
  metax-token:
  metax-worker:
