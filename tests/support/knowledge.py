"""Writing the files of skills and commands."""


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def skill_text(name, body="Do it.", about=None, more=""):
    return f"---\nname: {name}\ndescription: {about or f'About {name}'}\n{more}---\n{body}\n"
