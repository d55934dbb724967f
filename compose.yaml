# The site on one server, for GPU hosts to join. Start with deploy/configure: see docs/deploying.md.
name: medalboard

x-service: &service
  restart: unless-stopped
  security_opt: [no-new-privileges:true]
  logging:
    driver: json-file
    options: {max-size: 50m, max-file: "5"}

x-site: &site
  <<: *service
  image: ${SITE_IMAGE:-medalboard:local}
  pull_policy: never
  init: true
  cap_drop: [ALL]
  env_file:
    - {path: site.env, required: false}  # your own MEDALBOARD_ variables
  environment:
    MEDALBOARD_HOSTS: ${SITE_HOST:?run deploy/configure first}
    MEDALBOARD_HTTPS_ONLY: "on"
    MEDALBOARD_LOG_FORMAT: json
    MEDALBOARD_DATA_DIR: /data
    MEDALBOARD_HEALTH_FILE: /tmp/healthy
    MEDALBOARD_SECRET_KEY: ${SECRET_KEY:?run deploy/configure first}
    MEDALBOARD_ENCRYPTION_KEY: ${ENCRYPTION_KEY:?run deploy/configure first}
    MEDALBOARD_DATABASE_URL: postgres://medalboard:${DATABASE_PASSWORD:?run deploy/configure first}@postgres/medalboard?sslmode=disable
    MEDALBOARD_REDIS_URL: redis://:${REDIS_PASSWORD:?run deploy/configure first}@redis/0
    MEDALBOARD_S3_ENDPOINT: http://s3:8333
    MEDALBOARD_S3_BUCKET: medalboard
    MEDALBOARD_S3_ACCESS_KEY: medalboard
    MEDALBOARD_S3_SECRET_KEY: ${S3_SECRET_KEY:?run deploy/configure first}
    # What `medalboard worker-env` hands to GPU hosts: the same three, over TLS.
    MEDALBOARD_SERVICES_CA: ${SERVICES_CA:?run deploy/configure first}
    MEDALBOARD_WORKER_DATABASE_URL: postgres://medalboard:${DATABASE_PASSWORD}@${WORKERS_ADDRESS:?run deploy/configure first}:${POSTGRES_PORT:-15432}/medalboard?sslmode=verify-full
    MEDALBOARD_WORKER_REDIS_URL: rediss://:${REDIS_PASSWORD}@${WORKERS_ADDRESS}:${REDIS_PORT:-16379}/0
    MEDALBOARD_WORKER_S3_ENDPOINT: https://${WORKERS_ADDRESS}:${S3_PORT:-18443}
  volumes:
    - home:/var/lib/medalboard
    - data:/data
    - ${MLEBENCH_DIR:-mlebench}:/mlebench:ro  # a folder of yours, or else an empty volume
  depends_on:
    setup: {condition: service_completed_successfully}
  networks: [backend]

x-checks: &checks
  interval: 10s
  timeout: 30s
  retries: 3
  start_period: 5m

x-recently-healthy: &recently-healthy
  <<: *checks
  test: [CMD, sh, -c, 'find /tmp/healthy -mmin -1 | grep -q .']

services:
  setup:
    <<: *site
    build:
      context: .
      args:
        BASE_IMAGE: ${PYTHON_IMAGE:-python:3.11.15-slim-trixie}
    command: [setup]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}

  web:
    <<: *site
    command: [service, web, --bind, "0.0.0.0:8000"]
    networks: [backend, frontend]
    healthcheck:
      <<: *checks
      # Not /readyz, which a busy bucket fails: it has a check of its own.
      test: [CMD, python, -c, "from urllib.request import *; build_opener(ProxyHandler({})).open('http://127.0.0.1:8000/healthz')"]

  grader:
    <<: *site
    command: [service, grader]
    healthcheck: *recently-healthy

  inspector:
    <<: *site
    command: [service, inspector]
    healthcheck: *recently-healthy

  beat:
    <<: *site
    command: [service, beat]
    healthcheck: *recently-healthy

  caddy:
    <<: *service
    image: ${CADDY_IMAGE:-caddy:2.11.2-alpine}
    environment:
      SITE_HOST: ${SITE_HOST}
      SITE_AUTHORITY: ${SITE_AUTHORITY:?run deploy/configure first}
    ports: ["80:80", "443:443", "443:443/udp"]
    volumes:
      - ./deploy/Caddyfile:/etc/caddy/Caddyfile:ro
      - caddy:/data
    networks: [frontend]
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:2019/config/"]

  postgres:
    <<: *service
    image: ${POSTGRES_IMAGE:-postgres:18.6-trixie}
    command:
      - postgres
      - --max_connections=${POSTGRES_CONNECTIONS:-500}
      - --shared_buffers=512MB
      - --hba_file=/etc/pg_hba.conf
      - --ssl=on
      - --ssl_cert_file=/run/secrets/services.pem
      - --ssl_key_file=/run/secrets/services.pem
      # A host that vanishes must not keep its connections, or its locks.
      - --tcp_keepalives_idle=30
      - --tcp_keepalives_interval=10
      - --tcp_keepalives_count=3
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/configure first}
    configs:
      - {source: postgres-site, target: /docker-entrypoint-initdb.d/site.sql}
      - {source: postgres-access, target: /etc/pg_hba.conf}
    secrets:
      - {source: services.pem, uid: "999", gid: "999", mode: 0400}
    ports: ["${WORKERS_ADDRESS}:${POSTGRES_PORT:-15432}:5432"]
    volumes: [postgres:/var/lib/postgresql]
    networks: [backend]
    shm_size: 256m
    stop_grace_period: 1m
    healthcheck:
      <<: *checks
      # Over TCP, which is closed while the image makes the first database.
      test: [CMD, pg_isready, -q, -h, 127.0.0.1, -U, medalboard]

  redis:
    <<: *service
    image: ${REDIS_IMAGE:-redis:8.8.0-trixie}
    command: [redis-server, /usr/local/etc/redis/redis.conf]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    configs:
      - {source: redis, target: /usr/local/etc/redis/redis.conf}
    secrets:
      - {source: services.pem, uid: "999", gid: "999", mode: 0400}
    ports: ["${WORKERS_ADDRESS}:${REDIS_PORT:-16379}:6380"]
    networks: [backend]
    healthcheck:
      <<: *checks
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]

  s3:
    <<: *service
    image: ${S3_IMAGE:-chrislusf/seaweedfs:4.18}
    command:
      - server
      - -ip=127.0.0.1  # its master, volumes and filer ask for no password, so they stay inside
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.config=/etc/s3.json
      - -s3.iam=false
      - -s3.port.iceberg=0
      - -s3.port.https=8443
      - -s3.cert.file=/run/secrets/services.pem
      - -s3.key.file=/run/secrets/services.pem
    configs:
      - {source: s3, target: /etc/s3.json}
    secrets:
      - {source: services.pem, uid: "1000", gid: "1000", mode: 0400}
    ports: ["${WORKERS_ADDRESS}:${S3_PORT:-18443}:8443"]
    volumes: [s3:/data]
    networks: [backend]
    stop_grace_period: 1m
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]

  bucket:
    image: ${S3_IMAGE:-chrislusf/seaweedfs:4.18}
    entrypoint: [sh, -c]
    command:
      - |
        has_bucket() { echo s3.bucket.list | weed shell | grep -qw medalboard; }
        has_bucket || { echo s3.bucket.create -name medalboard | weed shell; has_bucket; }
    network_mode: service:s3
    volumes: [s3:/data:ro]  # or each start would leave an unnamed volume
    depends_on:
      s3: {condition: service_healthy}

configs:
  # GPU hosts get this user's password, so it is no superuser.
  postgres-site:
    content: |
      CREATE USER medalboard PASSWORD '${DATABASE_PASSWORD}';
      CREATE DATABASE medalboard OWNER medalboard;
  postgres-access:
    content: |
      local all all trust
      host medalboard medalboard all scram-sha-256
  # It keeps nothing on disk: the sweep sends again whatever was queued.
  redis:
    content: |
      requirepass ${REDIS_PASSWORD}
      save ""
      tls-port 6380
      tls-cert-file /run/secrets/services.pem
      tls-key-file /run/secrets/services.pem
      tls-auth-clients no
  s3:
    content: |
      {"identities": [{
        "name": "medalboard",
        "credentials": [{"accessKey": "medalboard", "secretKey": "${S3_SECRET_KEY}"}],
        "actions": ["Read:medalboard", "Write:medalboard", "List:medalboard"]
      }]}

secrets:
  services.pem:
    environment: SERVICES_PEM

networks:
  backend:
  frontend:
    # Without it, Docker relays IPv6 visitors from one address, and they share one throttle.
    enable_ipv6: ${IPV6:-true}

volumes:
  caddy:
  data:
  home:
  mlebench:
  postgres:
  s3:
