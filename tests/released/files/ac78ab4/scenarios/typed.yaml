demand:
  max_wait_s: 1500
  random_surges: {factor: 9, per_day: 12, zones: 2}
  requests_per_day: 400
  volume_noise: 0.3
extends: manhattan-100
fleet: {battery_kwh: 8, vehicles: 10}
horizon: {end_s: 32400, start_s: 18000}
infrastructure:
  charging_sites: 2
  locations: 5
  posts_per_site: 2
  random_outages: {per_day: 12}
  site_limit_kw: 25
prices: {cost_per_kwh: 0.2, energy_left_per_kwh: 0.2, per_lost_request: 5, per_wait_min: 0.2}
