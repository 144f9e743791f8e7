from translateeval.core.messages import InputError, Message


class SettingError(InputError):
    """One setting, named by `field`, is missing or wrong."""

    def __init__(self, field: str, problem: Message) -> None:
        super().__init__(Message("%(field)s: %(problem)s", field=field, problem=problem))
        self.field = field
        self.problem = problem
