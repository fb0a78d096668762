"""Feature files made elsewhere. A tool is one module here, and one entry in `reading.TOOLS`."""

from milrel.features.importers.reading import (
    FeatureSignature,
    feature_signature,
    read_foreign_features,
    read_foreign_tiles,
)

__all__ = ["FeatureSignature", "feature_signature", "read_foreign_features", "read_foreign_tiles"]
