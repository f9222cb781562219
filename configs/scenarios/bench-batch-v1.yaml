# A task of the benchmark (docs/guides/benchmark.md). A new version gets a new name.
# Seeds: training from 2**32, validation 1,000,000 to 1,000,009, test 20,000 to 20,029.
# From data: the demand's pattern, the lots, the streets and their times. Every number in this file
# is an assumption.
version: 1
description: >-
  Single rides, matched in batches every 30 seconds. Which vehicle should take which waiting rider?
city: manhattan-2018
travel: {streets: true}
horizon: {start_s: 0, end_s: 86400}
demand: {requests_per_day: 50000, volume_noise: 0.1, max_wait_s: 480}
fleet: {vehicles: 500, battery_kwh: 150, charge_kw: 100, consumption_kwh_per_km: 0.18}
infrastructure: {locations: 100, charging_sites: 20, posts_per_site: 4, seed: 1}
prices:
  base_fare: 3
  fare_per_km: 4
  cost_per_km: 0.5
  cost_per_kwh: 0.2
  energy_left_per_kwh: 0.2
  per_wait_min: 0.6
  per_lost_request: 1
decisions:
  kerbside: true
  on_request: false
  on_drop_off: false
  on_charge_end: false
  clock_s: 30
  request_slots: 512
  keep_requests: true
