apiVersion: 1
providers:
  - name: chaintally
    type: file
    options:
      path: /etc/grafana/dashboards
