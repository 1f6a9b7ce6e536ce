apiVersion: 1
providers:
  - name: toolpin
    type: file
    options:
      path: /etc/grafana/dashboards
