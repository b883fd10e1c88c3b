apiVersion: v2
name: cache
version: 1.1.0
appVersion: 1.6.38
