version: 1
description: The paper's settings, with 100 vehicles and 2,000 requests a day.
city: manhattan-2018
horizon: {start_s: 0, end_s: 86400}
demand: {requests_per_day: 2000, max_wait_s: 400}
fleet: {vehicles: 100, battery_kwh: 20, charge_kw: 18, consumption_kwh_per_km: 0.3, speed_kmh: 12.96}
infrastructure: {locations: 40, charging_sites: 10, posts_per_site: 2, seed: 1}
prices: {base_fare: 10.75, fare_per_km: 4.02, cost_per_km: 0.53, cost_per_kwh: 0}
decisions:
  on_request: true
  on_drop_off: true
  on_charge_end: false
  clock_s: 900
  max_gap_s: null
  keep_requests: false
  strict: false
