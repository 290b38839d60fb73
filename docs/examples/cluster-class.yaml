# A ClusterClass for fake nodes. Its Machines take the hosts with the labels role=control-plane and role=worker.
# `devenv provision cluster NAME --from` this file fills in the variables, and adds the Cluster.
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: by-role
spec:
  infrastructure:
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: Metal3ClusterTemplate, name: by-role}
  controlPlane:
    templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlaneTemplate, name: by-role}
    machineInfrastructure:
      templateRef:
        {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: Metal3MachineTemplate, name: by-role-control-plane}
  workers:
    machineDeployments:
      - class: worker
        bootstrap:
          templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, name: by-role}
        infrastructure:
          templateRef:
            {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: Metal3MachineTemplate, name: by-role-worker}
  variables:
    - name: controlPlaneEndpoint
      required: true
      schema:
        openAPIV3Schema: {type: object, properties: {host: {type: string}, port: {type: integer}}}
  patches:
    - name: endpoint
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: Metal3ClusterTemplate
            matchResources: {infrastructureCluster: true}
          jsonPatches:
            - {op: add, path: /spec/template/spec/controlPlaneEndpoint, valueFrom: {variable: controlPlaneEndpoint}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Metal3ClusterTemplate
metadata:
  name: by-role
spec:
  template:
    spec:
      cloudProviderEnabled: false
      controlPlaneEndpoint: {host: replaced-by-the-patch, port: 6443}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata:
  name: by-role
spec:
  template:
    spec:
      kubeadmConfigSpec:
        initConfiguration: &registration
          nodeRegistration:
            kubeletExtraArgs: [{name: node-labels, value: "metal3.io/uuid={{ ds.meta_data.uuid }}"}]
        joinConfiguration: *registration
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: by-role
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs: [{name: node-labels, value: "metal3.io/uuid={{ ds.meta_data.uuid }}"}]
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Metal3MachineTemplate
metadata:
  name: by-role-control-plane
spec:
  template:
    spec:
      hostSelector: {matchLabels: {role: control-plane}}
      image:
        url: ${IMAGE_URL}
        checksum: ${IMAGE_CHECKSUM}
        checksumType: ${IMAGE_CHECKSUM_TYPE}
        diskFormat: ${IMAGE_FORMAT}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Metal3MachineTemplate
metadata:
  name: by-role-worker
spec:
  template:
    spec:
      hostSelector: {matchLabels: {role: worker}}
      image:
        url: ${IMAGE_URL}
        checksum: ${IMAGE_CHECKSUM}
        checksumType: ${IMAGE_CHECKSUM_TYPE}
        diskFormat: ${IMAGE_FORMAT}
