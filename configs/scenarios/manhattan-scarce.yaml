extends: manhattan-100
description: 100 vehicles for 6,000 requests a day, with one post at each charging site.
demand: {requests_per_day: 6000}
infrastructure: {posts_per_site: 1}
