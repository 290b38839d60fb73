resources: [widgets.yaml, manager.yaml, hosts.yaml]
