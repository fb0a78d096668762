"""The keys of `config.yaml`, with their defaults and limits."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

PAPER_MODELS = (
    *("abmil", "clam", "dtfd", "acmil", "madmil", "max_pool", "mean_pool"),
    *("max_pool_ins", "mean_pool_ins", "abmil_add", "clam_add", "acmil_add"),
)
# The leaderboard's own rows, and the encoder of datasets whose features were made elsewhere.
FLOOR = "random"
YARDSTICK = "supervised"
IMPORTED = "imported"

# Names become folders and wildcards.
Name = Annotated[str, Field(pattern=r"^\w[\w.+-]*$", max_length=100)]
Options = dict[str, Any]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class Regions(Section):
    """Annotation classes that mark the region, that are cut out of it, and that have no bearing on it."""

    include: tuple[str, ...]
    exclude: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()


class Synthetic(Section):
    """How many slides milrel draws for each split, in place of a manifest."""

    train: int = Field(16, ge=1)
    val: int = Field(4, ge=1)
    test: int = Field(12, ge=1)
    side: int = Field(3072, ge=1024, le=16384)  # level-0 pixels


class DatasetConfig(Section):
    manifest: Path | None = None
    synthetic: Synthetic | None = None
    classes: tuple[str, ...]
    negative_class: str | None = None
    regions: Regions | None = None
    folds: int | None = Field(None, ge=2, le=20)
    imported_tile_size: int | None = Field(None, gt=0)  # level-0 pixels, for feature files that state none
    model_options: dict[Name, Options] = {}


class EncoderConfig(Section):
    name: Name
    source: str  # a preset, a timm name or a Hugging Face repository
    weights: Path | None = None  # a local safetensors file or model folder, in place of the download


class ModelConfig(Section):
    name: Name
    model: str | None = None  # the built-in architecture; None where `file` gives the user's own
    file: Path | None = None
    options: Options = {}


class TileConfig(Section):
    size: int = Field(256, ge=32, le=2048)  # pixels
    mpp: float = Field(0.5, ge=0.1, le=16)  # microns per pixel
    min_tissue: float = Field(0.25, gt=0, le=1)


class LabelConfig(Section):
    min_coverage: float = Field(0, ge=0, le=1)  # 0 means any overlap at all


class TrainingConfig(Section):
    epochs: int = Field(50, ge=1)
    learning_rate: float = Field(1e-4, gt=0)
    weight_decay: tuple[Annotated[float, Field(ge=0)], ...] = (1e-5, 1e-3)


class Config(Section):
    """After loading, every path is absolute and every short form is written out."""

    datasets: dict[Name, DatasetConfig]
    results: Path = Path("results")
    encoders: tuple[EncoderConfig, ...] = (EncoderConfig(name="resnet50", source="resnet50"),)
    models: tuple[ModelConfig, ...] = tuple(ModelConfig(name=name, model=name) for name in PAPER_MODELS)
    seeds: tuple[Annotated[int, Field(ge=0, lt=2**32)], ...] = (1, 2, 3, 4, 5)
    tiles: TileConfig = TileConfig()
    labels: LabelConfig = LabelConfig()
    training: TrainingConfig = TrainingConfig()
    precision: Literal["auto", "fp32"] = "auto"
    device: Literal["auto", "cpu", "cuda"] = "auto"
    slides_per_job: int = Field(48, ge=1)
