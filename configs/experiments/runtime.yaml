version: 1
extends: paper-grid
description: >-
  The paper's runtime study: time an episode and an epoch against fleet size, by number of
  locations, with the env stepped from Python. Use --workers 1 for undisturbed times.
seeds: {first: 1, count: 3}
controllers: [nearest, random, planner, ppo]
stepped: true
