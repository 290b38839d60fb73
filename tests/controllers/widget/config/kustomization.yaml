resources: [default]
