version: 1
description: The first 5 seeds of `results-cases`, beside the upper bound.
extends: results-cases
seeds: {first: 1000, count: 5}
bound: true
