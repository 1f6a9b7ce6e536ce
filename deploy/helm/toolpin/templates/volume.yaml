{{- if .Values.persistence.enabled }}
apiVersion: v1
kind: PersistentVolumeClaim
{{ include "toolpin.metadata" . }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.persistence.size }}
{{- end }}
