# The read-only rights that `evenhand kube --observe` needs. See docs/guides/kubernetes.md.
apiVersion: v1
kind: Namespace
metadata:
  name: evenhand
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: observer, namespace: evenhand}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evenhand-observer
rules:
  - apiGroups: [""]
    resources: [pods, nodes, namespaces, persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: evenhand-observer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: evenhand-observer}
subjects: [{kind: ServiceAccount, name: observer, namespace: evenhand}]
