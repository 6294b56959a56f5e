# One worker that syncs on schedule, and serves the console and metrics. Use this or cronjob.yaml.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: downpour
spec:
  # A second one would do no harm, but would spend API calls on the same work.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: downpour
      app.kubernetes.io/component: service
  template:
    metadata:
      labels:
        app.kubernetes.io/name: downpour
        app.kubernetes.io/component: service
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # After SIGTERM, downpour commits what it has read.
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: downpour
          # Build the Dockerfile, push the image and name it here.
          image: downpour:0.1.0
          args: [run, --config=/etc/downpour/downpour.toml, --listen=0.0.0.0:7878]
          ports:
            - name: http
              containerPort: 7878
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 10
          env:
            - name: TMPDIR
              value: /tmp
          envFrom:
            - secretRef:
                name: downpour
          resources:
            requests:
              cpu: 500m
              memory: 1Gi
            limits:
              memory: 2Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/downpour
              readOnly: true
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: config
          configMap:
            name: downpour
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: downpour
spec:
  selector:
    app.kubernetes.io/name: downpour
    app.kubernetes.io/component: service
  ports:
    - name: http
      port: 7878
