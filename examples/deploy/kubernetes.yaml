# Two replicas on one PostgreSQL database. The secret "belay" holds BELAY_TOKEN,
# CRM_URL, and PGHOST, PGDATABASE, PGUSER and PGPASSWORD.
apiVersion: v1
kind: ConfigMap
metadata:
  name: belay
data:
  belay.hcl: |
    auth {
      token "ci" {
        value = env.BELAY_TOKEN
      }
    }

    agent "support" {
      mcp "crm" {
        url = env.CRM_URL
      }

      # A pod's files go with it, and its configuration folder is read-only.
      plugin "session" {
        output = "stdout"
      }
    }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: belay
spec:
  replicas: 2
  selector:
    matchLabels: {app: belay}
  template:
    metadata:
      labels: {app: belay}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 50
      containers:
        - name: belay
          image: belay:latest # the image of the Dockerfile, where you pushed it
          args: [serve, --config, /etc/belay, --state, "postgres://", --http, "0.0.0.0:8080", --log-format, json]
          envFrom:
            - secretRef: {name: belay}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 45
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          # Belay stops listening at SIGTERM, so the service gets time to drop the pod first.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /etc/belay, readOnly: true}
            - {name: tmp, mountPath: /tmp} # for the plugins' sockets
      volumes:
        - name: config
          configMap: {name: belay}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: belay
spec:
  selector: {app: belay}
  ports:
    - {name: http, port: 80, targetPort: http}
