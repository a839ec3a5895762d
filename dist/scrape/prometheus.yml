# Prometheus scrapes the metrics of `perfuse serve`. The tests run this file with Prometheus 2.42.
scrape_configs:
  - job_name: perfuse
    scrape_interval: 15s
    authorization:
      credentials_file: /etc/perfuse/token
    static_configs:
      - targets: ["127.0.0.1:6060"]
