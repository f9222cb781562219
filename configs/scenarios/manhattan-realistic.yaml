extends: manhattan-500
description: A mixed fleet with tapering charge, traffic, a tariff, an outage and a surge.
# From data: the demand pattern, the zones and the lots. The 29 degrees are those of Manhattan's
# street grid. Every other number below is an assumption, chosen to be plausible, not measured.
demand:
  surges:
    # 21:00 to 22:30 around Penn Station (186) and Times Square (230), as after an event.
    - {start_s: 64800, end_s: 70200, zones: [186, 230], factor: 2.5}
fleet:
  vehicles: 400
  types:
    - {name: compact, share: 0.5, battery_kwh: 40, consumption_kwh_per_km: 0.17, charge_kw: 50}
    - {name: sedan, share: 0.35, battery_kwh: 60, consumption_kwh_per_km: 0.19, charge_kw: 150}
    - {name: van, share: 0.15, battery_kwh: 70, consumption_kwh_per_km: 0.28, charge_kw: 100}
infrastructure:
  posts_per_site: 3
  power_kw: [50, 150, 19, 50, 150, 19, 50, 19, 50, 50]
  outages:
    # The first 150 kW site, from 17:00 to 20:00.
    - {location: 14, start_s: 50400, end_s: 61200}
charging: {target_soc: 0.85, taper_from_soc: 0.6, taper_end_share: 0.15}
travel:
  grid_angle_deg: 29
  detour_factor: 1.05
  speed_kmh_by_time: {"00:00": 24, "06:00": 20, "08:00": 14, "19:00": 17, "22:00": 20}
prices:
  cost_per_km: 0.45
  cost_per_kwh_by_time: {"00:00": 0.12, "08:00": 0.28, "14:00": 0.40, "20:00": 0.22}
