# Three nodes that share the keys of a Redis set. Replace the image with one that contains hashring
# and your worker.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: account-sync
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: account-sync}
  template:
    metadata:
      labels: {app: account-sync}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      # Longer than the release timeout of 30 s, so that every handover can complete.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        # Keeps the lock directory's mode at 0700 when the volume is remounted.
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: node
          image: account-sync:1.0
          command: [hashring, run, --, /usr/local/bin/sync-account]
          env:
            - {name: HASHRING_STORE, value: "redis://redis:6379"}
            - {name: HASHRING_PASSWORD_FILE, value: /etc/redis-secret/password}
            - {name: HASHRING_RING, value: account-sync}
            - {name: HASHRING_KEYS, value: "redis:accounts"}
            - {name: HASHRING_WORK, value: exec}
            - {name: HASHRING_HTTP, value: "0.0.0.0:8080"}
            - {name: HASHRING_LOG_FORMAT, value: json}
            - {name: HASHRING_LOCK_FOLDER, value: /run/hashring/locks}
          ports:
            - {name: http, containerPort: 8080}
          # Fails only if a release is stuck, so a Redis outage does not restart the pod.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          # A rollout continues once the new node has acquired its ranges.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
          volumeMounts:
            - {name: locks, mountPath: /run/hashring}
            - {name: redis-secret, mountPath: /etc/redis-secret, readOnly: true}
      volumes:
        # The crash locks survive a container restart, so the new process detects that the previous
        # one has exited, and does not wait for its lease to expire.
        - name: locks
          emptyDir: {}
        - name: redis-secret
          secret: {secretName: redis}
