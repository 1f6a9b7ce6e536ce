{{- if .Values.config }}
apiVersion: v1
kind: ConfigMap
{{ include "toolpin.metadata" . }}
data:
  {{- merge (dict "toolpin.yaml" (toYaml .Values.config)) .Values.configFiles | toYaml | nindent 2 }}
{{- end }}
