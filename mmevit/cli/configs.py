from ..config.names import config_names


def run() -> None:
    """List mmevit's configs. Commands take them by name, and configs as 'mmevit::NAME'."""
    print('\n'.join(config_names()))
