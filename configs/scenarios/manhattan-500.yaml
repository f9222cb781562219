extends: manhattan-100
description: The paper's settings, with 500 vehicles and 10,000 requests a day.
demand: {requests_per_day: 10000}
fleet: {vehicles: 500}
infrastructure: {posts_per_site: 10}
