# Parca scrapes the profiles of `perfuse serve`. UNTRIED: no Parca has run this file.
object_storage:
  bucket:
    type: FILESYSTEM
    config:
      directory: ./data

scrape_configs:
  - job_name: perfuse
    scrape_interval: 15s
    authorization:
      credentials_file: /etc/perfuse/token
    static_configs:
      - targets: ["127.0.0.1:6060"]
    profiling_config:
      pprof_config:
        process_cpu: { enabled: true, delta: true, path: /debug/pprof/profile }
        # Only Go programs have these.
        block: { enabled: false }
        goroutine: { enabled: false }
        memory: { enabled: false }
        mutex: { enabled: false }
