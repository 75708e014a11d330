global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  # The rules know a deployment by a job name that begins with "chaintally". List each instance, not a load balancer.
  - job_name: chaintally
    static_configs:
      - targets: ["chaintally:8645"]

# Nobody is paged until this names an Alertmanager.
# alerting:
#   alertmanagers:
#     - static_configs:
#         - targets: ["alertmanager:9093"]
