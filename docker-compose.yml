# Put MUSTER_URL, POSTGRES_PASSWORD and any other setting in .env. See docs/deploying.md.

x-muster: &muster
  build: .
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - path: .env
      required: false
  environment:
    MUSTER_DATA: /data
    MUSTER_URL: ${MUSTER_URL:?Set it to the address that people will use}
    # The port is published on loopback only, so nothing but the reverse proxy can reach it.
    MUSTER_TRUSTED_PROXIES: ${MUSTER_TRUSTED_PROXIES:-127.0.0.1,172.16.0.0/12,192.168.0.0/16}
    DATABASE_URL: postgres://muster@postgres:5432/muster
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set it to a long random password}
    REDIS_URL: redis://redis:6379/0
  volumes:
    - data:/data
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

x-checked: &checked
  interval: 15s
  timeout: 5s
  retries: 3
  start_period: 60s

services:
  web:
    <<: *muster
    command: [muster, web, --bind, "0.0.0.0:8000"]
    ports:
      - "127.0.0.1:${MUSTER_PORT:-8000}:8000"
    healthcheck:
      <<: *checked
      test:
        - CMD
        - python
        - -c
        - import urllib.request as u; u.build_opener(u.ProxyHandler({})).open("http://127.0.0.1:8000/healthz")

  worker:
    <<: *muster
    command: [muster, worker]
    healthcheck:
      <<: *checked
      test: [CMD-SHELL, "find $$MUSTER_DATA/locks -name 'worker-*' -mmin -1 | grep -q ."]

  beat:
    <<: *muster
    command: [muster, beat]
    healthcheck:
      <<: *checked
      test: [CMD-SHELL, "find $$MUSTER_DATA/locks -name swept -mmin -1 | grep -q ."]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: muster
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it to a long random password}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *checked
      interval: 3s
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, muster]

  # It holds only hints, so it needs no volume.
  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --save, "", --maxmemory-policy, noeviction]
    healthcheck:
      <<: *checked
      interval: 3s
      test: [CMD, redis-cli, ping]

volumes:
  data:
  postgres:
