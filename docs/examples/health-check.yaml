# Has CAPM3 reboot each worker of the cluster blue whose Node has not been ready for ten seconds.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: blue-workers
spec:
  clusterName: blue
  selector:
    matchExpressions: [{key: cluster.x-k8s.io/deployment-name, operator: Exists}]
  checks:
    unhealthyNodeConditions:
      - {type: Ready, status: "False", timeoutSeconds: 10}
      - {type: Ready, status: Unknown, timeoutSeconds: 10}
  remediation:
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: Metal3RemediationTemplate, name: reboot}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Metal3RemediationTemplate
metadata:
  name: reboot
spec:
  template:
    spec:
      strategy: {type: Reboot, retryLimit: 2, timeoutSeconds: 300}
