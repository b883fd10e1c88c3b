resources:
  - ../base
  - preview.yaml
