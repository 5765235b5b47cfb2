"""Write user-defined dashboards for tests."""

import yaml


def write_dashboard(instance_directory, dashboard_name, definition, **queries):
    directory = instance_directory / "dashboards" / dashboard_name
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "dashboard.yml").write_text(yaml.safe_dump(definition))
    for query_name, sql in queries.items():
        (directory / f"{query_name}.sql").write_text(sql)
    return directory


def build_single_card_dashboard(card_type="table", filters=(), **card):
    """Return a dashboard definition with one card, named `custom`."""
    cards = [{"name": "custom", "title": "Custom card", "type": card_type, **card}]
    return {"title": "Mine", "filters": list(filters), "sections": [{"title": "First", "cards": cards}]}
