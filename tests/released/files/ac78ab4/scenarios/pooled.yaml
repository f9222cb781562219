decisions: {clock_s: 300, kerbside: true}
demand:
  max_delay_s: 1500
  max_wait_s: 900
  party_shares: [0.7, 0.2, 0.1]
  patience_s: {high: 1500, low: 200}
  requests_per_day: 1200
extends: manhattan-100
fleet: {battery_kwh: 12, boarding_s: 20, seats: 4, vehicles: 8}
horizon: {end_s: 21600, start_s: 18000}
infrastructure: {charging_sites: 2, locations: 5, posts_per_site: 1}
prices: {per_lost_request: 5, per_wait_min: 0.2, pooling_discount: 0.1}
