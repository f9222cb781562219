version: 1
description: >-
  Every built-in controller on the paper's 16 configurations, on 30 seeds that were used for no
  training or tuning.
extends: paper-grid
controllers:
  - nearest
  - random
  - {name: planner, label: planner, options: {keep_from: 1.0e+9}}
  - ppo
  - {name: planner, label: "planner at the kerb", options: {keep_from: 1.0e+9, kerbside: true}}
  - {name: ppo, label: "ppo at the kerb", options: {kerbside: true}}
seeds: {first: 1000, count: 30}
