resources:
  - web.yaml
  - cache.yaml
  - payments.yaml
