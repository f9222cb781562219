# A task of the benchmark (docs/guides/benchmark.md). A new version gets a new name.
# Seeds: training from 2**32, validation 1,000,000 to 1,000,009, test 20,000 to 20,029.
# From data: the demand's pattern, the lots, the streets and their times. Every number in this file
# is an assumption.
version: 1
description: >-
  Shared rides with prices by zone, bookings, re-assignment and uncertain traffic.
city: manhattan-2018
travel: {streets: true, noise: 0.3}
horizon: {start_s: 0, end_s: 86400}
demand:
  requests_per_day: 24000
  volume_noise: 0.1
  max_wait_s: 360
  max_delay_s: 600
  party_shares: [0.7, 0.2, 0.06, 0.04]
  patience_s: {low: 240, high: 720}
  willingness: {median: 1.3, spread: 0.4}
  bookings: {share: 0.2, lead_s: {low: 1800, high: 14400}, release_s: 600}
fleet:
  vehicles: 160
  seats: 4
  boarding_s: 20
  battery_kwh: 30
  charge_kw: 50
  consumption_kwh_per_km: 0.2
infrastructure: {locations: 100, charging_sites: 8, posts_per_site: 2, seed: 1}
charging: {target_soc: 0.9}
prices:
  base_fare: 3
  fare_per_km: 4
  cost_per_km: 0.4
  cost_per_kwh: 0.2
  energy_left_per_kwh: 0.2
  per_wait_min: 0.2
  per_lost_request: 5
  per_lost_booking: 20
  per_late_min: 0.5
  pooling_discount: 0.1
decisions:
  kerbside: true
  on_request: false
  on_drop_off: false
  clock_s: 30
  request_slots: 96
  keep_requests: true
  reassign: true
  fare_factors: {low: 0.5, high: 3}
