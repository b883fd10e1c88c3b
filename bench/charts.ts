import type { Files } from './fleets.ts'

const HELPERS = 120
const indexes = Array.from({ length: HELPERS }, (_, index) => index)

const helper = (index: number): string => `{{- define "common.part${index}" -}}
  {{- $root := .root -}}
  {{- $merged := mergeOverwrite (deepCopy $root.Values.defaults) (deepCopy .item) -}}
${Array.from({ length: 8 }, (_, field) => `  {{- with get $merged "option${field}" }}\npart${index}-option${field}: {{ tpl (toYaml .) $root | quote }}\n  {{- end }}`).join('\n')}
part${index}: {{ tpl "{{ .Release.Name }}" $root | quote }}
{{- end -}}
`

const LOADER = `{{- define "common.metadata" -}}
metadata:
  name: {{ .Release.Name }}
  labels:
    helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end -}}
{{- define "common.all" -}}
{{- range $name, $controller := .Values.controllers }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "common.metadata" $ }}
spec:
  selector: {matchLabels: {app: {{ $name }}}}
  template:
    metadata:
      labels: {app: {{ $name }}}
      annotations:
${indexes
  .slice(0, 10)
  .map(
    (index) =>
      `        {{- include "common.part${index}" (dict "root" $ "item" $controller) | nindent 8 }}`,
  )
  .join('\n')}
    spec:
      containers:
      {{- range $key, $container := $controller.containers }}
        - name: {{ $key }}
          image: {{ $container.image.repository }}:{{ $container.image.tag }}
          resources: {{ toJson $container.resources }}
      {{- end }}
{{- end }}
---
apiVersion: v1
kind: Service
{{ include "common.metadata" . }}
spec:
  ports: [{port: {{ .Values.service.app.ports.http.port }}}]
{{- if and .Values.route (.Capabilities.APIVersions.Has "gateway.networking.k8s.io/v1/HTTPRoute") }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
{{ include "common.metadata" . }}
{{- end }}
{{- end -}}
`

/**
 * Shaped like app-template: one template that calls a library chart of many helpers, which use
 * `tpl` and ask for an API.
 */
export const generatedChart = (): Files => ({
  'Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0\n',
  'values.yaml': 'defaults: {option0: value}\n',
  'templates/all.yaml': '{{ include "common.all" . }}\n',
  'charts/common/Chart.yaml': 'apiVersion: v2\nname: common\nversion: 1.0.0\ntype: library\n',
  'charts/common/templates/_loader.tpl': LOADER,
  ...Object.fromEntries(
    indexes.map((index) => [`charts/common/templates/_part${index}.tpl`, helper(index)]),
  ),
})
