charging: {taper_from_soc: 0.6, target_soc: 0.9}
decisions: {max_gap_s: 600, on_charge_end: true}
demand:
  max_wait_s: 1500
  requests_per_day: 400
  surges:
  - end_s: 25200
    factor: 3
    start_s: 21600
    zones: [161, 230]
extends: manhattan-100
fleet:
  types:
  - {battery_kwh: 12, charge_kw: 20, name: sedan, share: 3}
  - {battery_kwh: 15, consumption_kwh_per_km: 0.4, name: van, share: 2}
  vehicles: 10
horizon: {end_s: 32400, start_s: 18000}
infrastructure:
  outages:
  - {end_s: 27000, location: 0, posts: 1, start_s: 21000}
  position_km:
  - [585.0, 4511.0]
  - [586.5, 4513.0]
  - [587.5, 4515.0]
  posts: [2, 0, 1]
  power_kw: 11
prices:
  cost_per_kwh_by_time: {'08:00': 0.3, '10:30': 0.1}
travel:
  detour_factor: 1.05
  grid_angle_deg: 29
  speed_kmh_by_time: {'07:00': 14, '10:00': 22}
