# PostGIS, a server and a worker. From this folder:
#   echo "POSTGRES_PASSWORD=$(openssl rand -hex 16)" > .env
#   docker compose up --detach
#   docker compose exec server roadstream token
# Any other setting in .env, such as ROADSTREAM_PRIVATE_READS=true, reaches the server and the workers.
name: roadstream

x-roadstream: &roadstream
  build:
    context: ..
    dockerfile: docker/Dockerfile
    target: cpu
  env_file:
    - path: .env
      required: false
  environment:
    ROADSTREAM_DATABASE_URL: postgresql://roadstream@postgis/roadstream
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?put a password in docker/.env}
  volumes:
    - home:/home/roadstream
  depends_on:
    postgis:
      condition: service_healthy
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: &rotated
    driver: local

services:
  postgis:
    image: postgis/postgis:18-3.6
    command: [postgres, -c, shared_buffers=256MB, -c, work_mem=32MB, -c, jit=off, -c, max_connections=200]
    environment:
      POSTGRES_USER: roadstream
      POSTGRES_DB: roadstream
      POSTGRES_PASSWORD: *password
    volumes:
      - postgis:/var/lib/postgresql
    shm_size: 1gb
    healthcheck:
      # Over TCP, since on its first start the image runs a passing server on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=roadstream]
      interval: 5s
      start_period: 2m
    restart: unless-stopped
    logging: *rotated

  server:
    <<: *roadstream
    command: [serve, --host, 0.0.0.0, --workers, "2"]
    hostname: server # the database keeps one owner's token for each host name
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]
      start_period: 1m

  worker:
    <<: *roadstream
    command: [worker]

  # docker compose --profile cuda up --detach --scale worker=0
  cuda-worker:
    <<: *roadstream
    profiles: [cuda]
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: cuda
    command: [worker, --device, cuda]
    gpus: all

volumes:
  home:
  postgis:
