extends: typed.yaml
fleet: {vehicles: 14}
