extends: manhattan-100
description: A whole weekday of Manhattan's taxi demand, with the paper's 20 requests a vehicle.
# 110,932,862 trips over some 250 business days of 2018.
demand: {requests_per_day: 440000}
fleet: {vehicles: 22000}
# One post for five vehicles, as in the paper, spread over more of the city's 302 lots.
infrastructure: {locations: 120, charging_sites: 40, posts_per_site: 110}
