# A real repository would encrypt this with SOPS. flux-plan masks it either way.
apiVersion: v1
kind: Secret
metadata:
  name: payments
stringData:
  api-key: example-key-after
