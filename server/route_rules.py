"""The action that each URL path requires. A path without a rule is the owner's alone."""

import re
from collections.abc import Mapping

from earmark.data.cache.downloads import compute_token_prefix
from earmark.data.permissions import Action

_REPORT_PREFIXES = "|".join(map(compute_token_prefix, ("report", "report-archive")))
# None marks a path that needs no session.
_ACTION_BY_PATTERN: Mapping[str, Action | None] = frozendict(
    {
        r"/sign-in|/sign-out|/join/.*|/assets/[\w.-]+": None,
        r"/contribute/withdraw": None,  # It requires the contributor's own cookie, which outlasts the link.
        r"/contribute(/.*)?": Action.CONTRIBUTE,
        r"/|/static/.*|/favicon\.\w+|/manifest\.json|/_stcore/stream": Action.OPEN_APP,
        r"(/[a-z]+)?/_stcore/(health|host-config)": Action.OPEN_APP,  # Also tried below the page's path.
        # Streamlit names these by a hash of their content, which only a page that shows them reveals.
        r"/media/[^/]+": Action.OPEN_APP,
        r"/sound/[^/]+/clip/[^/]+": Action.HEAR_CLIPS,
        r"/sound/[^/]+/recording/[^/]+": Action.HEAR_RECORDINGS,
        rf"/download/[^/]+/({_REPORT_PREFIXES})-\w+": Action.VIEW_RESULTS,
    }
)


class RouteRules:
    """Maps paths to actions. `action_by_page_path` holds the pages, such as {"/label": Action.LABEL}."""

    def __init__(self, action_by_page_path: Mapping[str, Action]) -> None:
        page_rules = {f"{re.escape(path)}/?": action for path, action in action_by_page_path.items()}
        self._rules = [
            (re.compile(pattern), action) for pattern, action in {**_ACTION_BY_PATTERN, **page_rules}.items()
        ]

    def get_required_action(self, path: str) -> Action | None:
        """Return the action that `path` requires, or None if it needs no session."""
        return next((action for pattern, action in self._rules if pattern.fullmatch(path)), Action.MANAGE)
