# Two replicas behind nginx, at http://127.0.0.1:8000. See docs/guides/service.md.
name: openhail

x-settings: &settings
  # Left empty, the replicas make one token, keep it in the volume and print it in their logs.
  OPENHAIL_TOKEN: ${OPENHAIL_TOKEN:-}
  OPENHAIL_ALLOWED_HOSTS: ${OPENHAIL_ALLOWED_HOSTS:-}
  # Only nginx can reach the replicas, so their logs may believe what it says of a client's address.
  FORWARDED_ALLOW_IPS: "*"

x-replica: &replica
  build:
    context: .
    dockerfile: docker/Dockerfile
  volumes:
    - state:/state
  restart: unless-stopped
  stop_grace_period: 15s
  cap_drop: [ALL]
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
    interval: 5s
    timeout: 5s
    start_period: 180s

x-once-healthy: &once-healthy
  condition: service_healthy
  restart: true

services:
  replica-a:
    <<: *replica
    environment:
      <<: *settings
      OPENHAIL_REPLICA: a

  replica-b:
    <<: *replica
    environment:
      <<: *settings
      OPENHAIL_REPLICA: b

  nginx:
    image: nginx:stable-alpine
    user: nginx
    entrypoint: [nginx, -p, /tmp, -e, stderr, -c, /etc/nginx/openhail.conf]
    volumes:
      - ./docker/nginx.conf:/etc/nginx/openhail.conf:ro
    ports:
      - ${OPENHAIL_PUBLISH:-127.0.0.1:8000}:8080
    depends_on:
      replica-a: *once-healthy
      replica-b: *once-healthy
    restart: unless-stopped
    cap_drop: [ALL]
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "8080"]
      interval: 5s

volumes:
  state:
