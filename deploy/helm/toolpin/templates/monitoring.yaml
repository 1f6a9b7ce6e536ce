{{- if .Values.monitoring.enabled }}
{{- $job := include "toolpin.job" . }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "toolpin.metadata" . }}
    {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "toolpin.selector" . | nindent 6 }}
  endpoints:
    - port: admin
      interval: {{ .Values.monitoring.interval }}
      relabelings:
        - { action: replace, targetLabel: job, replacement: {{ quote $job }} }
---
{{- $rules := regexReplaceAllLiteral `job=~?"toolpin[^"]*"` (.Files.Get "files/rules.yml") (printf "job=%q" $job) }}
{{- with .Values.runbookUrl }}{{ $rules = replace "docs/runbooks.md" . $rules }}{{ end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "toolpin.metadata" . }}
    {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  groups:
    {{- (fromYaml $rules).groups | required "files/rules.yml must be a link to deploy/prometheus/rules.yml" | toYaml | nindent 4 }}
{{- end }}
