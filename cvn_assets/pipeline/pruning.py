"""What `cvn prune` must spare: work that is current or under way, and the evidence of each lock."""

from contextlib import suppress

from cvn_assets.errors import CvnError, InputError
from cvn_assets.pipeline.handover import forget_handovers
from cvn_assets.pipeline.publishing import current_files
from cvn_assets.pipeline.study import Study
from cvn_assets.pipeline.tries import enter_history
from cvn_assets.registry.baseline import adoptions
from cvn_assets.store.batch_lock import sole_batch
from cvn_assets.store.home import Home
from cvn_assets.store.leases import leases
from cvn_assets.store.model_versions import sole_refit
from cvn_assets.store.pruning import Pruned, prune


def prune_home(home: Home, keep: int, *, dry_run: bool) -> Pruned:
    with sole_batch(home), sole_refit(home):
        if any(lease.is_held for lease in leases(home, "runs")):
            raise CvnError("a run from the UI is using the store; prune when it has ended")
        in_use: set[str] = set()
        # With its data gone, a study has no current work, and its history can still be pruned.
        with suppress(InputError):
            in_use.update(current_files(Study(home)).values())
        locked = {adoption.evidence.get("fingerprint", "") for adoption in adoptions(home.root)}
        if not dry_run:
            enter_history(home)
            forget_handovers(home)
        return prune(home, keep, pinned_studies=locked, objects_in_use=in_use, dry_run=dry_run)
