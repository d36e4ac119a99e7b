def parse_link(text: str) -> None:
    raise NotImplementedError
