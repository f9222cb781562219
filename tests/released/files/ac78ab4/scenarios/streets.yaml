demand: {max_wait_s: 1500, requests_per_day: 400}
extends: manhattan-100
fleet: {battery_kwh: 8, vehicles: 10}
horizon: {end_s: 32400, start_s: 18000}
infrastructure: {charging_sites: 2, locations: 5, posts_per_site: 1}
travel: {streets: true}
