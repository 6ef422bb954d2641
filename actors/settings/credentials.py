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

_FOLDER = re.compile(f"/(?:{'|'.join(map(re.escape, FOLDERS))})(?:/|$)".lower())
_FILE = re.compile("|".join(map(fnmatch.translate, NAMES)))
_PUBLIC = re.compile(
    r".*\.(example|sample|template|dist)(\.\w+)?|(ca|cacerts?|cert|chain|fullchain|public)\.pem"
    r"|id_.*\.pub"
)


def is_credential(path: str | os.PathLike[str]) -> bool:
    text = "/" + os.fspath(path).lower()
    name = text.rpartition("/")[2]
    if _FOLDER.search(text) or text.endswith(TOKEN_STORES):
        return True
    return bool(_FILE.fullmatch(name)) and not _PUBLIC.fullmatch(name)
