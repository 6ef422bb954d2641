"""The one place that knows the secret values."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from reprise.actors.secrets.files import CredentialFiles
from reprise.actors.secrets.mask import Mask
from reprise.actors.secrets.sources import configured_secrets
from reprise.actors.secrets.values import Secret
from reprise.actors.settings.paths import Home
from reprise.actors.settings.schema import Settings


class KnownSecrets:
    """The secrets of an environment, the settings, and the credential files in reach of a folder.

    Each call of `find` reports what is new, for a `Mask` to keep. So a value stays masked after its
    file has changed or gone, and the search can run in a thread while the mask is in use.
    """

    def __init__(
        self, home: Home, folder: Path, environment: Mapping[str, str], settings: Settings | None
    ) -> None:
        self._files = CredentialFiles(folder, environment)
        self._files.watch(str(home.config))
        self._files.watch(str(home.token))
        self._unreported = configured_secrets(environment, settings)

    def find(self, *, thorough: bool = True, also: Iterable[str] = ()) -> list[Secret]:
        """Returns the secrets that may be new since the last call. `also` names credential files
        that are out of the usual reach. Blocks."""
        for path in also:
            self._files.watch(path)
        found, self._unreported = self._unreported, []
        return found + list(self._files.news(thorough=thorough))


def mask_for(
    home: Home, folder: Path, environment: Mapping[str, str], settings: Settings | None
) -> Mask:
    """Blocks. A mask of all that is known now, for one use such as an export."""
    return Mask(KnownSecrets(home, folder, environment, settings).find())
