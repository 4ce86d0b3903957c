# Evenhand as a scheduler: the service and the adapter in one pod. See docs/guides/kubernetes.md.
apiVersion: v1
kind: Namespace
metadata:
  name: evenhand
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: evenhand, namespace: evenhand}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evenhand
rules:
  - apiGroups: [""]
    resources: [nodes, namespaces, persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  # A warning is an annotation, which takes `patch`.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/binding, events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: evenhand
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: evenhand}
subjects: [{kind: ServiceAccount, name: evenhand, namespace: evenhand}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: evenhand, namespace: evenhand}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [evenhand], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: evenhand, namespace: evenhand}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: evenhand}
subjects: [{kind: ServiceAccount, name: evenhand, namespace: evenhand}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: evenhand, namespace: evenhand}
data:
  evenhand.toml: |
    # Each namespace gets a queue of weight 1, unless one is declared for it.
    [[placement]]
    rule = "specified"
    create = true
---
apiVersion: v1
kind: Service
metadata: {name: evenhand, namespace: evenhand}
spec:
  selector: {app: evenhand}
  ports: [{name: http, port: 8080}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: evenhand, namespace: evenhand}
spec:
  serviceName: evenhand
  selector:
    matchLabels: {app: evenhand}
  template:
    metadata:
      labels: {app: evenhand}
    spec:
      serviceAccountName: evenhand
      priorityClassName: system-cluster-critical
      # The variables of the Service would begin with EVENHAND_, as our own do.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: token
          image: &image evenhand:0.1.0
          command:
            - sh
            - -ec
            - |
              umask 077
              if [ ! -s adapter.token ]; then
                rm -f tokens.toml
                evenhand token --file tokens.toml --name kubernetes --role admin > adapter.token
              fi
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [&log {name: log, mountPath: /var/lib/evenhand}]
      containers:
        - name: service
          image: *image
          args: [serve, --tokens, tokens.toml, --config, /etc/evenhand/evenhand.toml]
          ports: [{name: http, containerPort: 8080}]
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          securityContext: *confined
          volumeMounts:
            - *log
            - {name: config, mountPath: /etc/evenhand}
            - {name: scratch, mountPath: /tmp}
        - name: adapter
          image: *image
          command: [sh, -c, 'EVENHAND_TOKEN=$(cat adapter.token) exec evenhand kube']
          env:
            - {name: EVENHAND_CONSOLE_URL, value: "http://evenhand.evenhand:8080"}
            # - {name: EVENHAND_NODE_SELECTOR, value: pool=evenhand}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
          securityContext: *confined
          volumeMounts: [*log]
      volumes:
        - {name: config, configMap: {name: evenhand}}
        - {name: scratch, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: log}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
