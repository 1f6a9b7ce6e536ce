apiVersion: v1
kind: Service
{{ include "toolpin.metadata" . }}
spec:
  selector:
    {{- include "toolpin.selector" . | nindent 4 }}
  ports:
    - { name: proxy, port: 8787, targetPort: proxy }
    - { name: admin, port: 8788, targetPort: admin }
