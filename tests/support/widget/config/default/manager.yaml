apiVersion: v1
kind: Namespace
metadata: {name: sample-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: manager, namespace: sample-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: sample}
rules:
  - {apiGroups: [sample.test], resources: [widgets, widgets/status], verbs: [list, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: sample}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sample}
subjects: [{kind: ServiceAccount, name: manager, namespace: sample-system}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: sample-system}
data:
  MOOD: ${WIDGET_MOOD:=calm}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self-signed, namespace: sample-system}
spec: {selfSigned: {}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: manager, namespace: sample-system}
spec:
  template:
    spec:
      serviceAccountName: manager
      containers:
        - name: manager
          image: widget
          args:
            - --leader-elect
            - --group=sample.test
            - --webhook-port=9443
            - --feature-gates=Shiny=${EXP_SHINY:=false},Round=${EXP_ROUND:=true}
          envFrom: [{configMapRef: {name: settings}}]
