"""Visits every tab of a page with a `PageDriver`."""


def iterate_views(driver, tabs_key):
    """Open each tab, and each view within it, and yield its title."""
    for tab_title in driver.tab_titles:
        driver.open_tab(tabs_key, tab_title)
        selectors = driver.app.get("button_group")
        first_title, *other_titles = selectors[0].options if selectors else [tab_title]
        yield first_title
        for title in other_titles:
            driver.set_value("button_group", "View", title)
            yield title
