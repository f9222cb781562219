extends: manhattan-100
description: The paper's settings, with 2,000 vehicles and 40,000 requests a day.
demand: {requests_per_day: 40000}
fleet: {vehicles: 2000}
infrastructure: {posts_per_site: 40}
