decisions: {keep_requests: true, kerbside: true, request_slots: 3}
demand:
  max_wait_s: 1500
  party_shares: [0.7, 0.2, 0.1]
  patience_s: {high: 1500, low: 200}
  requests_per_day: 400
extends: manhattan-100
fleet: {battery_kwh: 8, boarding_s: 30, vehicles: 10}
horizon: {end_s: 32400, start_s: 18000}
infrastructure: {charging_sites: 2, locations: 5, posts_per_site: 1}
