version: 1
description: >-
  Every built-in controller on the paper's 16 configurations, on 30 seeds that were used for no
  training or tuning.
extends: paper-grid
controllers:
  - nearest
  - random
  - planner
  - ppo
  - {name: planner, label: "planner, no kerb", options: {kerbside: false}}
  - {name: ppo, label: "ppo, no kerb", options: {kerbside: false}}
seeds: {first: 1000, count: 30}
