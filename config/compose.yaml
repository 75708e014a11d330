# chaintally with PostgreSQL, Prometheus and Grafana. docs/deployment.md has the steps.
name: chaintally

services:
  chaintally:
    build: ..
    restart: unless-stopped
    stop_grace_period: 30s
    # Whatever else chaintally.toml reads with ${VAR} goes there too.
    env_file: .env
    environment:
      DATABASE_URL: postgres://chaintally:${POSTGRES_PASSWORD:?set it in .env}@postgres/chaintally
      # It is in .env for Grafana alone.
      GRAFANA_PASSWORD: ""
    volumes:
      - chaintally:/var/lib/chaintally
      - type: bind
        source: ./chaintally.toml
        target: /var/lib/chaintally/chaintally.toml
        read_only: true
        bind: {create_host_path: false}
    ports: ["127.0.0.1:8645:8645"]
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: chaintally
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that sets up a new volume listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=chaintally]
      interval: 5s
      retries: 12

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/chaintally.json
    volumes:
      - grafana:/var/lib/grafana
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/chaintally.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/chaintally.json:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  chaintally:
  postgres:
  prometheus:
  grafana:
