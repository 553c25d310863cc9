# SPDX-License-Identifier: MIT OR Apache-2.0
# For Prometheus: scrape the counters of `kprof serve`.
scrape_configs:
  - job_name: kprof
    static_configs:
      - targets: ["127.0.0.1:7979"]
    # For any target but loopback:
    # authorization:
    #   credentials_file: /etc/prometheus/kprof-token
