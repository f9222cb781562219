# A task of the benchmark (docs/guides/benchmark.md). A new version gets a new name.
# Seeds: training from 2**32, validation 1,000,000 to 1,000,009, test 20,000 to 20,009.
# From data: the demand's pattern, the lots, the streets and their times. Every number in this file
# is an assumption.
version: 1
description: >-
  Three days with few slow posts, a tariff and a limit on each site's power. When and where should
  vehicles charge?
city: manhattan-2018
travel: {streets: true}
horizon: {start_s: 0, end_s: 259200}
demand: {requests_per_day: 2500, volume_noise: 0.1, max_wait_s: 420}
fleet: {vehicles: 60, battery_kwh: 30, charge_kw: 50, consumption_kwh_per_km: 0.2}
infrastructure:
  locations: 100
  charging_sites: 3
  posts_per_site: 3
  power_kw: 11
  site_limit_kw: 22
  seed: 1
charging: {target_soc: 0.9, taper_from_soc: 0.7}
prices:
  base_fare: 3
  fare_per_km: 4
  cost_per_km: 0.4
  cost_per_kwh_by_time: {"00:00": 0.12, "08:00": 0.3, "14:00": 0.6, "20:00": 0.25}
  energy_left_per_kwh: 0.25
  per_wait_min: 0.2
  per_lost_request: 2
decisions: {kerbside: true, clock_s: 300, on_drop_off: false}
