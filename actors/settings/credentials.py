"""Which files hold secrets. It goes by name alone, so that nothing is read to find out."""

import fnmatch
import os
import re

# These are globs, since git is given them too.
NAMES = (
    *(".env", ".env[._-]*", "*.env", ".envrc", ".dev.vars"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "*.tfstate", "*.tfstate.backup"),
    *("*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx"),
    *("[._]netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", ".git-credentials"),
    *(".vault-token", ".my.cnf", ".s3cfg", ".credentials", "kubeconfig"),
    *(".bash_history", ".zsh_history", ".psql_history", ".mysql_history"),
    *("service[-_]account*.json", "client_secret*.json"),
    *(
        f"{dot}{name}.{ending}"
        for dot in ("", ".")
        for name in ("credentials", "secret", "secrets")
        for ending in ("json", "toml", "yml", "yaml")
    ),
)
FOLDERS = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".password-store", ".config/gcloud"),
    *(".config/op", ".config/rclone", ".config/sops", ".config/doctl", ".config/glab-cli"),
    *(".config/github-copilot", ".local/share/keyrings", ".local/share/kwalletd"),
    # A browser's profile holds its cookies and saved passwords.
    *(".mozilla", ".thunderbird", ".config/mozilla", "snap/firefox/common", "snap/chromium/common"),
    *(".config/google-chrome", ".config/chromium", ".config/BraveSoftware", ".config/vivaldi"),
    *(".config/microsoft-edge", ".var/app/org.mozilla.firefox", ".var/app/com.google.Chrome"),
)
TOKEN_STORES = ("/.docker/config.json", "/.config/gh/hosts.yml")
# What editors and tools put before and after a file's name to name a copy of it.
BACKUPS = (("", "~"), ("", ".bak"), ("", ".old"), ("", ".orig"), ("#", "#"))

_FOLDER = re.compile(f"/(?:{'|'.join(map(re.escape, FOLDERS))})(?:/|$)".lower())
_FILE = re.compile("|".join(map(fnmatch.translate, NAMES)))
_BACKUP_ENDINGS = tuple(after for _, after in BACKUPS)
_PUBLIC = re.compile(
    r".*\.(example|sample|template|dist)(\.\w+)?|(ca|cacerts?|cert|chain|fullchain|public)\.pem"
    r"|id_.*\.pub"
)


def is_credential(path: str | os.PathLike[str]) -> bool:
    text = "/" + os.fspath(path).lower()
    original = original_of(text)
    name = original.rpartition("/")[2]
    if _FOLDER.search(text) or original.endswith(TOKEN_STORES):
        return True
    return bool(_FILE.fullmatch(name)) and not _PUBLIC.fullmatch(name)


def original_of(path: str) -> str:
    """The file of which this one is a backup, or else the path as it is."""
    if path.endswith(_BACKUP_ENDINGS):
        folder, slash, name = path.rpartition("/")
        for before, after in BACKUPS:
            if name.startswith(before) and name.endswith(after):
                return folder + slash + name[len(before) : -len(after)]
    return path
