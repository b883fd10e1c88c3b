resources:
  - ../base
  - uploads.yaml
