version: 1
description: 2,000 vehicles on the plane and on streets, on the first 10 seeds of `results`.
controllers: [nearest, random, planner, ppo]
seeds: {first: 1000, count: 10}
vary:
  travel:
    plane: {extends: manhattan-2000}
    streets: {extends: manhattan-streets}
