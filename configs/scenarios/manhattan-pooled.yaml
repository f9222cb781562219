extends: manhattan-100
description: A whole weekday of Manhattan's taxi demand, shared among 3,000 electric four-seaters.
# The volume is that of 2018. The vehicles, the posts and the riders' limits are assumptions.
travel: {streets: true}
demand: {requests_per_day: 440000, max_wait_s: 300, max_delay_s: 600}
fleet: {vehicles: 3000, seats: 4, battery_kwh: 60, charge_kw: 50, consumption_kwh_per_km: 0.2}
infrastructure: {locations: 302, charging_sites: 40, posts_per_site: 10}
charging: {target_soc: 0.8}
decisions: {kerbside: true}
