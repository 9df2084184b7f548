"""A home's first meeting with a bucket, at which all that the home has made is sent there."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from cvn_assets.errors import InputError
from cvn_assets.events import log_event
from cvn_assets.files import keep_copy, write_atomically
from cvn_assets.store.artefacts import TRANSFERS
from cvn_assets.store.bucket import STORE_VARIABLE
from cvn_assets.store.history import merge_studies, peek_studies
from cvn_assets.store.home import Home
from cvn_assets.store.ledger import send_ledger
from cvn_assets.store.locks import locked
from cvn_assets.store.model_versions import ModelLog, cryptos_with_models
from cvn_assets.store.stored_settings import StoredSettings

BUCKET_FORMAT = 1
_STAMP = "cvn-bucket.json"


def bucket_is_used(home: Home) -> bool:
    return home.bucket is not None and home.bucket.get(_STAMP) is not None


def join_bucket(home: Home) -> None:
    """Every step can be repeated, and the home notes that it has joined only after the last."""
    joined, left = home.store.root / "joined", home.store.root / "left"
    if home.bucket is None:
        # What it makes without the bucket will have to be sent too.
        if joined.exists():
            with suppress(FileNotFoundError):
                joined.replace(left)
        return
    noted = home.local.mirror.read
    if (known := noted(joined)) and known == home.bucket.get(_STAMP):
        return
    with locked(home, "joining"):
        if (stamp := home.bucket.get(_STAMP)) is None:
            # The name tells an emptied bucket from the one that the home joined.
            stamp = json.dumps({"format": BUCKET_FORMAT, "name": uuid.uuid4().hex}).encode()
            home.bucket.put(_STAMP, stamp)
        _require_known_format(home, stamp)
        if noted(joined) != stamp:
            if noted(left) != stamp:
                _refuse_another_study(home)
            _send(home)
            write_atomically(joined, stamp)


def _require_known_format(home: Home, stamp: bytes) -> None:
    try:
        is_newer = json.loads(stamp)["format"] > BUCKET_FORMAT
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{home.bucket}/{_STAMP} is damaged; delete it, which loses nothing") from None
    if is_newer:
        raise InputError(f"{home.bucket} was written by a newer release of cvn; upgrade to open it")


def _refuse_another_study(home: Home) -> None:
    """A variable left set in a shell would otherwise mix two projects, and a prune then delete one."""
    own, shared = ({manifest.study for manifest in peek_studies(place)} for place in (home.local, home))
    if own and shared and own.isdisjoint(shared):
        raise InputError(
            f"{home.bucket} holds another study than {home.root}; "
            f"give this one a prefix of its own in {STORE_VARIABLE}, or give --home a new folder"
        )


def _send(home: Home) -> None:
    local, store = home.local.store, home.store
    objects = [name for name in local.sizes().keys() - store.sizes().keys() if local.holds(name)]
    with ThreadPoolExecutor(TRANSFERS) as pool:
        list(pool.map(lambda name: store.add(local.read(name), name), objects))
        list(pool.map(lambda path: home.mirror.write(path, path.read_bytes()), local.notes() - store.notes()))
    send_ledger(home)
    for crypto in cryptos_with_models(home.local):
        ModelLog(home, crypto).send()
    studies = merge_studies(home)
    if home.settings_file.exists() and home.mirror.peek(home.settings_file) is None:
        StoredSettings.read(home.local).write(home)
    _send_baseline(home)
    if objects or studies:
        log_event("home_sent_to_bucket", bucket=home.bucket, studies=studies, files=len(objects))


def _send_baseline(home: Home) -> None:
    """The bucket's own stays in force, as other machines train by it."""
    if home.baseline_file.exists():
        shared, own = home.mirror.peek(home.baseline_file), home.baseline_file.read_bytes()
        if shared is None:
            home.mirror.write(home.baseline_file, own)
        elif shared != own:
            keep_copy(home.baseline_file)
