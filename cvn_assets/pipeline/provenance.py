"""What a study knows of a cell's rows, for its models to carry."""

from cvn_assets.dataset.fold import Fold
from cvn_assets.models.extra_sample import ExtraSample
from cvn_assets.models.provenance import Provenance
from cvn_assets.pipeline.sources import Market
from cvn_assets.pipeline.study import Study
from cvn_assets.store.home import Cell


def provenance_of(study: Study, cell: Cell, fold: Fold) -> Provenance:
    if not isinstance(study.source, Market):
        return Provenance.of(fold, cell.crypto)
    provenance = Provenance.of(fold, cell.crypto, study.settings.label)
    if extra := study.settings.features.extra:
        candles = study.source.candles(cell.crypto)
        sample = ExtraSample.of(candles[candles.index <= provenance.trained_until], extra)
        return provenance.model_copy(update={"extra": sample})
    return provenance
