version: 1
description: The controllers and seeds of `results`, on three cases with 100 vehicles.
extends: results
vary:
  case:
    100 vehicles, 5 locations:
      extends: manhattan-100
      infrastructure: {locations: 5, charging_sites: 1, posts_per_site: 20}
    100 vehicles, 40 locations: {extends: manhattan-100}
    manhattan-scarce: {extends: manhattan-scarce}
