# SPDX-License-Identifier: MIT OR Apache-2.0
# For Parca's configuration: scrape `kprof serve`, which has a CPU profile and no other.
object_storage:
  bucket:
    type: FILESYSTEM
    config:
      directory: ./data

scrape_configs:
  - job_name: kernel
    scrape_interval: 30s
    # Sample for 10 s of each interval. Without this, Parca asks for all of it.
    params:
      seconds: ["10"]
    static_configs:
      - targets: ["127.0.0.1:7979"]
    # For any target but loopback:
    # authorization:
    #   credentials_file: /etc/parca/kprof-token
    profiling_config:
      pprof_config:
        process_cpu: { enabled: true, delta: true }
        memory: { enabled: false }
        block: { enabled: false }
        goroutine: { enabled: false }
        mutex: { enabled: false }
