version: 1
description: How the number of posts, and their spread over sites, limit a busy fleet.
scenario: manhattan-scarce
controllers: [nearest, random, planner, ppo]
seeds: {first: 1, count: 10}
vary:
  infrastructure.charging_sites: [1, 2, 5, 10]
  infrastructure.posts_per_site: [1, 2, 4, 8]
