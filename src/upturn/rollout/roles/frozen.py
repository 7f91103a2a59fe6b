from upturn.rollout.roles import Role


class Frozen(Role):
    """It stays as the cold start left it."""
