# A task of the benchmark (docs/guides/benchmark.md). A new version gets a new name.
# Seeds: training from 2**32, validation 1,000,000 to 1,000,009, test 20,000 to 20,009.
# From data: the demand's pattern, the lots, the streets and their times. Every number in this file
# is an assumption.
version: 1
description: >-
  Surges of demand and outages of whole sites that no forecast has. How fast does the fleet react?
city: manhattan-2018
travel: {streets: true}
horizon: {start_s: 0, end_s: 86400}
demand:
  requests_per_day: 2500
  volume_noise: 0.2
  max_wait_s: 300
  random_surges: {per_day: 4, duration_s: 10800, zones: 1, factor: 70}
fleet: {vehicles: 130, battery_kwh: 30, charge_kw: 50, consumption_kwh_per_km: 0.2}
infrastructure:
  locations: 100
  charging_sites: 5
  posts_per_site: 2
  power_kw: 50
  seed: 1
  random_outages: {per_day: 4, duration_s: 21600}
prices:
  base_fare: 3
  fare_per_km: 4
  cost_per_km: 0.4
  cost_per_kwh: 0.2
  energy_left_per_kwh: 0.2
  per_wait_min: 0.2
  per_lost_request: 5
decisions: {kerbside: true, clock_s: 300, on_drop_off: false}
