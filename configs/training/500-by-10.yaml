extends: manhattan-500
description: The paper's 500 vehicles and 10 locations.
infrastructure: {locations: 10, charging_sites: 2, posts_per_site: 50}
