extends: manhattan-100
description: The paper's settings, with 1,000 vehicles and 20,000 requests a day.
demand: {requests_per_day: 20000}
fleet: {vehicles: 1000}
infrastructure: {posts_per_site: 20}
