from upturn.records import Stop
from upturn.scores import ScoredGroup
from upturn.selection.selectors import Selector


class Uncut(Selector):
    """Drop the episodes that ran out of tokens, before they are compared. Those that ran out of turns stay."""

    def before_credit(self, group: ScoredGroup) -> ScoredGroup:
        return group.only({episode.id for episode in group.episodes if episode.stop is not Stop.TOKEN_LIMIT})
