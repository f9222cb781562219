version: 1
description: >-
  The cheapest electric fleet that serves 95% of 2,500 requests a day on Manhattan's streets.
  The prices and costs are assumptions.
scenario:
  travel: {streets: true}
  demand: {requests_per_day: 2500, max_wait_s: 480}
  fleet: {charge_kw: 50, consumption_kwh_per_km: 0.2}
  infrastructure: {locations: 100}
  prices: {cost_per_km: 0.2, cost_per_kwh: 0.25}
  decisions: {kerbside: true}
controller: planner
choose:
  fleet.vehicles: {low: 40, high: 120}
  fleet.battery_kwh: [20, 40, 60]
  posts: {low: 0, high: 12}
costs_per_day: {vehicle: 40, battery_kwh: 0.06, post: 25, site: 0, peak_kw: 0}
require: {service_rate: {at_least: 0.95}}
minimise: cost_per_trip
