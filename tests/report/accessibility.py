"""The accessibility check that both HTML pages must pass: axe-core, run in the browser."""

import pytest


def serious_findings(page):
    """What axe-core finds serious or critical in a Playwright page, as "rule: element" lines.

    It checks the page as it stands, so call it again in each theme, width and state that matters.
    """
    axe = pytest.importorskip("axe_playwright_python.sync_playwright").Axe()
    # The size of targets is WCAG 2.2's rule, which axe-core leaves off by default.
    options = {"resultTypes": ["violations"], "rules": {"target-size": {"enabled": True}}}
    return [
        f"{violation['id']}: {node['html'][:120]}"
        for violation in axe.run(page, options=options).response["violations"]
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]
