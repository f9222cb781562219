# A task of the benchmark (docs/guides/benchmark.md). A new version gets a new name.
# Seeds: training from 2**32, validation 1,000,000 to 1,000,009, test 20,000 to 20,029.
# From data: the demand's pattern, the lots, the streets and their times. Every number in this file
# is an assumption.
version: 1
description: >-
  Three days with thin margins, few posts and a steep tariff. When and where should vehicles charge?
city: manhattan-2018
travel: {streets: true}
horizon: {start_s: 0, end_s: 259200}
demand: {requests_per_day: 2500, volume_noise: 0.1, max_wait_s: 420}
fleet: {vehicles: 60, battery_kwh: 40, charge_kw: 50, consumption_kwh_per_km: 0.3}
infrastructure:
  locations: 100
  charging_sites: 5
  posts_per_site: 3
  power_kw: 22
  site_limit_kw: 66
  seed: 1
charging: {target_soc: 0.9}
prices:
  base_fare: 1
  fare_per_km: 1
  cost_per_km: 0.15
  cost_per_kwh_by_time: {"00:00": 0.08, "07:00": 0.35, "11:00": 0.12, "15:00": 0.9, "21:00": 0.3}
  energy_left_per_kwh: 0.08
  per_wait_min: 0.05
  per_lost_request: 0.5
decisions: {kerbside: true, clock_s: 300, on_drop_off: false}
