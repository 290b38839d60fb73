apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.sample.test}
spec:
  group: sample.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets, shortNames: []}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig: {service: {name: webhooks, namespace: sample-system, path: /convert}}
  versions:
    - name: v1
      served: true
      storage: false
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
    - name: v2
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: sample}
webhooks:
  - name: validate.sample.test
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {name: webhooks, namespace: sample-system, path: /validate}}
    rules: [{apiGroups: [sample.test], apiVersions: [v2], operations: [CREATE], resources: [widgets]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: sample}
webhooks:
  - name: mutate.sample.test
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {name: webhooks, namespace: sample-system, path: /mutate}}
    rules: [{apiGroups: [sample.test], apiVersions: [v2], operations: [CREATE], resources: [widgets]}]
