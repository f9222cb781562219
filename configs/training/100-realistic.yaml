extends: manhattan-realistic
description: A small mixed fleet with traffic and a tariff, which has to charge.
demand: {requests_per_day: 4000}
fleet:
  vehicles: 100
  types:
    - {name: compact, share: 0.6, battery_kwh: 20, consumption_kwh_per_km: 0.2, charge_kw: 50}
    - {name: van, share: 0.4, battery_kwh: 45, consumption_kwh_per_km: 0.3, charge_kw: 100}
infrastructure: {posts_per_site: 1}
