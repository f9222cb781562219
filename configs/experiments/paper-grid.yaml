version: 1
description: >-
  The paper's 16 configurations: 20 requests a day for each vehicle, and a post for every five.
controllers: [nearest, random]
seeds: {first: 1, count: 5}
vary:
  configuration:
    100 vehicles, 5 locations:
      extends: manhattan-100
      infrastructure: {locations: 5, charging_sites: 1, posts_per_site: 20}
    100 vehicles, 10 locations:
      extends: manhattan-100
      infrastructure: {locations: 10, charging_sites: 2, posts_per_site: 10}
    100 vehicles, 20 locations:
      extends: manhattan-100
      infrastructure: {locations: 20, charging_sites: 5, posts_per_site: 4}
    100 vehicles, 40 locations:
      extends: manhattan-100
      infrastructure: {locations: 40, charging_sites: 10, posts_per_site: 2}
    500 vehicles, 5 locations:
      extends: manhattan-500
      infrastructure: {locations: 5, charging_sites: 1, posts_per_site: 100}
    500 vehicles, 10 locations:
      extends: manhattan-500
      infrastructure: {locations: 10, charging_sites: 2, posts_per_site: 50}
    500 vehicles, 20 locations:
      extends: manhattan-500
      infrastructure: {locations: 20, charging_sites: 5, posts_per_site: 20}
    500 vehicles, 40 locations:
      extends: manhattan-500
      infrastructure: {locations: 40, charging_sites: 10, posts_per_site: 10}
    1000 vehicles, 5 locations:
      extends: manhattan-1000
      infrastructure: {locations: 5, charging_sites: 1, posts_per_site: 200}
    1000 vehicles, 10 locations:
      extends: manhattan-1000
      infrastructure: {locations: 10, charging_sites: 2, posts_per_site: 100}
    1000 vehicles, 20 locations:
      extends: manhattan-1000
      infrastructure: {locations: 20, charging_sites: 5, posts_per_site: 40}
    1000 vehicles, 40 locations:
      extends: manhattan-1000
      infrastructure: {locations: 40, charging_sites: 10, posts_per_site: 20}
    2000 vehicles, 5 locations:
      extends: manhattan-2000
      infrastructure: {locations: 5, charging_sites: 1, posts_per_site: 400}
    2000 vehicles, 10 locations:
      extends: manhattan-2000
      infrastructure: {locations: 10, charging_sites: 2, posts_per_site: 200}
    2000 vehicles, 20 locations:
      extends: manhattan-2000
      infrastructure: {locations: 20, charging_sites: 5, posts_per_site: 80}
    2000 vehicles, 40 locations:
      extends: manhattan-2000
      infrastructure: {locations: 40, charging_sites: 10, posts_per_site: 40}
