# bpfprof on every node. docs/containers.md explains each privilege.
apiVersion: v1
kind: Namespace
metadata:
  name: bpfprof
  labels:
    # The lower levels allow neither hostPID, a hostPath nor these capabilities.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  # It has no rights in the cluster. Give it a role of the cloud's, for uploads.
  name: bpfprof
  namespace: bpfprof
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: bpfprof
  namespace: bpfprof
data:
  # After a change: kubectl -n bpfprof rollout restart daemonset bpfprof
  bpfprof.conf: |
    [target pods]
    label = bpfprof=on
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: bpfprof
  namespace: bpfprof
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: bpfprof
  template:
    metadata:
      labels:
        app.kubernetes.io/name: bpfprof
    spec:
      hostPID: true
      serviceAccountName: bpfprof
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
          effect: NoSchedule
      containers:
        - name: bpfprof
          # Put the name here under which you pushed what `make image` wrote.
          image: localhost/bpfprof:0.1.0
          args: [daemon]
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH]
            seccompProfile:
              type: RuntimeDefault
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
          resources:
            requests:
              cpu: 20m
              memory: 128Mi
            limits:
              memory: 1Gi
          volumeMounts:
            - name: config
              mountPath: /etc/bpfprof
              readOnly: true
            - name: store
              mountPath: /var/lib/bpfprof
      volumes:
        - name: config
          configMap:
            name: bpfprof
        - name: store
          hostPath:
            path: /var/lib/bpfprof
            type: DirectoryOrCreate
