"""A study's report: one page that holds its own pictures, made from the stored result alone."""

from html import escape

from openhail_core.design import plots, wording
from openhail_core.design.results import Study
from openhail_core.experiments.page import image, page, paragraphs, png, table


def render(study: Study) -> str:
    days = f"{study.counted_days} day{'s' * (study.counted_days != 1)}"
    burn_in = f"{study.burn_in_days} day{'s' * (study.burn_in_days != 1)}"
    parts = [
        *paragraphs(study.description),
        f"<p><strong>{escape(study.verdict)}</strong></p>",
        *paragraphs(*study.notes),
        table(wording.choices_table(study), "figures"),
        "<h2>What to expect</h2>",
        *paragraphs(
            f"These figures are means over {len(study.seeds)} runs of {days} that the search never "
            f"saw, with the controller {study.controller}. Each run was counted only after "
            f"{burn_in} of operation, so that the fleet does not live on its starting charge. A "
            "requirement is met only if its whole interval lies within the limit."
        ),
        table(wording.figures_table(study), "figures"),
        "<h2>Cost against service</h2>",
        *paragraphs(
            f"The search tried {len(study.tried):,} designs in {study.episodes:,} runs. Each point "
            "is one of them; those far from the best are left out. The frontier joins the cheapest "
            "designs for each level of service. Most points rest on a single run, so a few "
            "look better by chance than they are."
        ),
        image(png(plots.cost_against_service(study)), "The cost and the service of each design"),
        "<h2>What the cost consists of</h2>",
        image(png(plots.cost_bars(study)), _in_words(plots.cost_parts(study))),
        "<h2>Where the posts are</h2>",
        image(png(plots.post_map(study)), "A map of the charging sites"),
        table(_sites_table(study), "figures") if study.sites else "<p>The design has no posts.</p>",
    ]
    if study.changes:
        parts += [
            "<h2>One more, or one less</h2>",
            *paragraphs(
                f"Each row gives the change, over {study.changes[0].seeds} of the same runs."
            ),
            table(wording.changes_table(study), "figures"),
        ]
    return page(study.name, [*parts, *paragraphs(f"Data: {study.credit}")])


def _in_words(parts: dict[str, float]) -> str:
    return "Cost a day. " + ", ".join(f"{label}: {cost:,.0f}" for label, cost in parts.items())


def _sites_table(study: Study) -> wording.Rows:
    rows = [[str(s.location), s.zone, str(s.posts), f"{s.use:.0%}"] for s in study.sites]
    return [["Location", "Zone", "Posts", "Time in use"], *rows]
