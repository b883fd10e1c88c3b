apiVersion: v1
kind: Service
metadata:
  name: preview
spec:
  type: LoadBalancer
  selector:
    app: web
  ports:
    - port: 80
