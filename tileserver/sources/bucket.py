"""A bucket of Amazon S3, or of a server that speaks its protocol."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import obstore
from obstore.exceptions import BaseError
from obstore.store import S3Store

from ...optimizer.errors import BadInput
from ...optimizer.imagery.finding import sources_among
from ...optimizer.imagery.opening import open_file
from ...optimizer.imagery.screening import screen
from . import web
from .definition import Definition
from .items import Fetched, Item, Visit
from .listings import Group, Listing, listed_items
from .web import Passing, Unavailable

LINK_LIFE = timedelta(days=1)  # a cut download is resumed with the same link


class Bucket:
    def __init__(self, name: str, definition: Definition) -> None:
        self._anonymous = definition.anonymous
        options: dict[str, Any] = {"endpoint": definition.endpoint, "region": definition.region}
        if definition.anonymous:  # obstore makes a link only by signing it, so it is given something to sign with
            options |= {"skip_signature": True, "access_key_id": "none", "secret_access_key": "none"}
        pauses: Any = {"init_backoff": timedelta(seconds=web.FIRST_PAUSE_S)}
        with _explained():
            self._store = S3Store(
                name,
                client_options={"allow_http": True},  # only if the endpoint is written so
                retry_config={
                    "backoff": pauses,
                    "max_retries": web.ATTEMPTS,
                    "retry_timeout": timedelta(seconds=web.TIMEOUT_S),
                },
                **{option: value for option, value in options.items() if value},
            )

    def list(self, visit: Visit, prefix: str) -> Listing:
        files = {}
        with _explained():
            for page in self._store.list(prefix or None, chunk_size=1000):
                visit.sleep(0)
                for entry in page:
                    is_hidden = "/." in f"/{PurePosixPath(entry['path']).relative_to(prefix)}"
                    if entry["size"] and not is_hidden:  # an empty object marks a folder, or holds a place
                        files[PurePosixPath(entry["path"])] = (
                            f"{entry['size']} {entry['e_tag'] or entry['last_modified']}"
                        )
        return files

    def link(self, key: str) -> str:
        """Objects are fetched as any URL is, since obstore's own requests do not heed Retry-After."""
        with _explained():
            signed = obstore.sign(self._store, "GET", key, LINK_LIFE)
        return signed.partition("?")[0] if self._anonymous else signed


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError, ValueError) as error:
        text = str(error).partition("\n\nDebug source")[0]
        # The rest of S3's reply may repeat the access key.
        if reply := re.search(r"(?s)<Code>(.*?)</Code>.*?<Message>(.*?)</Message>", text):
            raise Unavailable(f"the bucket answers {reply[1]}: {reply[2]}") from None
        if "response body" in text:  # the one fault after which obstore does not ask again
            raise Passing("the connection was cut") from None
        hint = "; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or use --anonymous" if "/latest/" in text else ""
        raise Unavailable(f"the bucket cannot be read: {text.splitlines()[0]}{hint}") from None


def split(url: str) -> tuple[str, str]:
    """The bucket's name, and the key or prefix."""
    name, _, key = url.removeprefix("s3://").partition("/")
    return name, key.strip("/")


def items(visit: Visit) -> list[Item]:
    name, prefix = split(visit.definition.location)
    bucket = Bucket(name, visit.definition)

    def fetch(group: Group, folder: Path) -> Fetched:
        def name_of(file: Path) -> str:
            return f"s3://{name}/{file.relative_to(folder)}"

        for key in (*group.images, *group.side_cars):
            visit.web.download(bucket.link(str(key)), folder / key)
        try:
            for mask in (folder / key for key in group.side_cars if key.suffix.lower() == ".msk"):
                screen(mask, name_of(mask))
                with open_file(str(mask), name_of(mask), confined=True, alone=True):
                    pass  # GDAL would open it with any driver
        except BadInput as error:
            return Fetched(group.version, [error])
        return Fetched(group.version, list(sources_among((folder / key for key in group.images), name_of)))

    return listed_items(visit, lambda: visit.web.with_retries(partial(bucket.list, visit, prefix)), fetch)
