# PostgreSQL, the site and a second worker. docs/operations/container.md says what to put into `.env`.
name: jobsite

x-jobsite: &jobsite
  build:
    context: .
    dockerfile: Containerfile
  restart: unless-stopped
  # A minute more than JOBSITE_DRAIN_SECONDS.
  stop_grace_period: 11m
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Jobs' semaphores and shared memory. The default is 64 MB.
  shm_size: 1gb

x-settings: &settings
  DATABASE_URL: postgresql://jobsite:${POSTGRES_PASSWORD:?set it in .env}@database/jobsite
  JOBSITE_SECRET_KEY: ${JOBSITE_SECRET_KEY:?set it in .env}
  JOBSITE_DATA: /srv/jobsite
  JOBSITE_URL: ${JOBSITE_URL:-http://localhost:8000}
  JOBSITE_PROXIES: ${JOBSITE_PROXIES:-0}
  JOBSITE_DRAIN_SECONDS: "600"
  # For each container. Left alone, each would count on all of the machine's memory.
  JOBSITE_WORKER_MEMORY_MB: ${JOBSITE_WORKER_MEMORY_MB:-4096}

services:
  database:
    # The version of the image's own pg_dump, which backups use.
    image: postgres:15
    command: [postgres, -c, max_connections=300]
    restart: unless-stopped
    environment:
      POSTGRES_USER: jobsite
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    shm_size: 256mb
    healthcheck:
      # Over TCP, as the server that sets up a new volume listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, jobsite]
      interval: 3s
      retries: 40

  site:
    <<: *jobsite
    command: [up, --host, 0.0.0.0, --demo]
    hostname: site
    depends_on:
      database:
        condition: service_healthy
    environment:
      <<: *settings
      JOBSITE_ADMIN_PASSWORD: ${JOBSITE_ADMIN_PASSWORD:-}
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - site-home:/var/lib/jobsite
      - data:/srv/jobsite
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s
      start_period: 2m

  worker:
    <<: *jobsite
    command: [worker]
    hostname: worker
    # The site sets up the database and the data folder.
    depends_on:
      site:
        condition: service_healthy
    environment: *settings
    volumes:
      - worker-home:/var/lib/jobsite
      - data:/srv/jobsite

volumes:
  database:
  data:
  site-home:
  worker-home:
