extends: manhattan-100
description: The paper's 100 vehicles and 5 locations.
infrastructure: {locations: 5, charging_sites: 1, posts_per_site: 20}
