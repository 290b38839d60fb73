version: 0.1
log: {level: warn}
storage:
  filesystem: {rootdirectory: /run/public/registry}
http:
  addr: 198.51.100.1:443
  tls: {certificate: /run/public/tls.crt, key: /run/public/tls.key}
