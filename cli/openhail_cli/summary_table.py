"""An episode's summary, for people."""

import math
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from openhail_core.schema.summary import Summary


def print_summary(title: str, summary: "Summary", figures: dict[str, Any] | None = None) -> None:
    """`figures` are the episode's key figures, if it was logged."""
    from openhail_core.schema.key_figures import from_start_share

    def key(label: str, name: str, form: str) -> dict[str, str]:
        value = (figures or {}).get(name, math.nan)
        return {} if math.isnan(value) else {label: form.format(value)}

    fleet_s = sum(summary.vehicle_time_s.values())
    from_start = from_start_share(summary.energy_used_kwh, summary.energy_charged_kwh)
    worst_zone = f"    in the worst zone, {(figures or {}).get('worst_zone')}"
    losses = {
        f"    {reason.replace('_', ' ')}": f"{figures[f'lost_{reason}']:,}"
        for reason in ("nobody_in_reach", "nobody_with_charge", "declined")
        if figures and figures[f"lost_{reason}"]
    }
    cancelled = {"    cancelled": f"{summary.requests_cancelled:,}"}
    shared = {
        "  mean delay": f"{summary.mean_delay_s:,.0f} s",
        "Shared rides": f"{summary.shared_rate:.1%}",
        "  mean riders on board": f"{summary.mean_occupancy:.2f}",
        "  distance saved": f"{summary.km_saved:,.0f} km",
    }
    rows = {
        "Reward": f"{summary.reward:,.2f}",
        "  fares": f"{summary.fares:,.2f}",
        "  driving": f"{0.0 - summary.driving_cost:,.2f}",
        "  electricity": f"{0.0 - summary.electricity_cost:,.2f}",
        **{
            f"  {label}": f"{amount:,.2f}"
            for label, amount in (
                ("riders' waits", -summary.wait_cost),
                ("lost requests", -summary.lost_cost),
                ("late arrivals", -summary.late_cost),
                ("energy left", summary.energy_value),
            )
            if amount
        },
        "Requests": f"{summary.requests_total:,}",
        "  served": f"{summary.requests_served:,} ({summary.service_rate:.1%})",
        **key(worst_zone, "worst_zone_service_rate", "{:.1%}"),
        "  lost": f"{summary.requests_lost:,}",
        **losses,
        "    never shown": f"{summary.requests_lost_unseen:,}",
        **(cancelled if summary.requests_cancelled else {}),
        **{
            f"  {label}": f"{count:,}"
            for label, count in (
                ("too large for any vehicle", summary.requests_too_large),
                ("booked ahead", summary.requests_booked),
                ("late", summary.requests_late),
                ("reassigned", summary.reassignments),
                ("priced out, besides", summary.requests_priced_out),
            )
            if count
        },
        "  mean wait": f"{summary.mean_wait_s:,.0f} s",
        **key("  95% wait at most", "wait_p95_s", "{:,.0f} s"),
        **(shared if summary.shared_rate else {}),
        "Vehicle time": f"{fleet_s / 3600:,.0f} h",
        **{
            f"  {activity.replace('_', ' ')}": f"{time_s / (fleet_s or 1):.1%}"
            for activity, time_s in summary.vehicle_time_s.items()
        },
        "Distance": f"{sum(summary.distance_km.values()):,.0f} km",
        **key("  empty", "empty_share", "{:.1%}"),
        "Energy used": f"{summary.energy_used_kwh:,.0f} kWh",
        "  from the starting charge": f"{from_start:.1%}",
        "Energy charged": f"{summary.energy_charged_kwh:,.0f} kWh",
        "  charges": f"{summary.charges:,}",
        "  mean time in queue": f"{summary.mean_queue_wait_s:,.0f} s",
        **key("  posts in use", "post_use", "{:.1%}"),
        **key("  peak power", "peak_kw", "{:,.0f} kW"),
        "Decisions": f"{summary.epochs:,}",
        "  orders rejected": f"{summary.rejected:,}",
    }
    table = Table(show_header=False, box=None, pad_edge=False)
    table.add_column()
    table.add_column(justify="right")
    for label, value in rows.items():
        table.add_row(Text(label), value, style=None if label.startswith(" ") else "bold")
    console = Console()
    console.print(Text(title, style="bold"), table, sep="\n")
