"""Accessibility checks with axe-core on a Playwright page."""

lazy from axe_playwright_python.sync_playwright import Axe


def find_serious_violations(page, selector=None):
    """Return (rule ID, first element's HTML) per serious or critical violation in `selector` or the page."""
    options = {"resultTypes": ["violations"], "preload": False}
    violations = Axe().run(page, context=selector, options=options).response["violations"]
    return [
        (violation["id"], violation["nodes"][0]["html"])
        for violation in violations
        if violation["impact"] in ("serious", "critical")
    ]
