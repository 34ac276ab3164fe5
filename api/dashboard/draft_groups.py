"""Groups each draft with the drafts that were written for it, so that a reviewer decides them together."""

from functionz.api.dashboard.template_filters import version_label
from functionz.records.functions import Version


def group_drafts(drafts: list[Version]) -> list[list[Version]]:
    """Return the groups, oldest first. Each begins with a draft that is no other's helper."""
    drafts_by_label = {version_label(draft): draft for draft in drafts}
    helper_labels: set[str] = set()
    for draft in drafts:
        helper_labels.update(version_label(helper) for helper in _direct_helpers(draft, drafts_by_label))

    roots = [draft for draft in drafts if version_label(draft) not in helper_labels]
    roots.sort(key=lambda draft: draft.created_at)
    return [_with_all_helpers(root, drafts_by_label) for root in roots]


def _direct_helpers(draft: Version, drafts_by_label: dict[str, Version]) -> list[Version]:
    """Return the drafts that a draft was tested with. One that came from another request is decided there."""
    tested_with = [drafts_by_label[label] for label in draft.tested_with if label in drafts_by_label]
    if draft.request_id is None:
        return tested_with
    return [helper for helper in tested_with if helper.request_id == draft.request_id]


def _with_all_helpers(root: Version, drafts_by_label: dict[str, Version]) -> list[Version]:
    members = {version_label(root): root}
    unvisited = [root]
    while unvisited:
        draft = unvisited.pop()
        for helper in _direct_helpers(draft, drafts_by_label):
            label = version_label(helper)
            if label not in members:
                members[label] = helper
                unvisited.append(helper)
    return list(members.values())
