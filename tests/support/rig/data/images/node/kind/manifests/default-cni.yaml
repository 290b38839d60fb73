# kind applies this file. The pod network itself comes from pod-network.service.
apiVersion: v1
kind: ConfigMap
metadata: {name: pod-network, namespace: kube-system}
