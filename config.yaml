# The demo: synthetic slides that milrel draws, through the real encoder. It shows the pipeline at work and
# says nothing about pathology. For a study of your own, run `milrel init DIR`.
# Only `datasets` is required. Paths are relative to this file. docs/config.md has the full reference.

results: results # where everything is written

datasets:
  demo:
    # Your own dataset has `manifest: slides.csv` in place of `synthetic`.
    synthetic: {train: 8, val: 2, test: 16, side: 2048} # slides for each split, and their side in pixels
    classes: [normal, tumor]
    negative_class: normal # a class with no region to find
    regions: {include: [tumor], exclude: [exclusion]} # annotation classes that mark the region, or cut it out
    # folds: 5                           # cross-validate, where the manifest gives no split
    # imported_tile_size: 512            # level-0 pixels, for feature files that state none
    # model_options: {acmil: {heads: 4}} # options for this dataset alone

  # Here a mark outside the lesion gives the label away, so a model can be right for the wrong reason.
  shortcut:
    synthetic: {train: 8, val: 2, test: 16, side: 2048, shortcut: true}
    classes: [normal, tumor]
    negative_class: normal
    regions: {include: [tumor], exclude: [exclusion], ignore: [mark]} # an ignored class can still be named

encoders: [resnet50] # also any timm or Hugging Face name, such as facebook/dinov2-small

# The default is the paper's twelve. Your own model is a file: my_model.py
models: [abmil, mean_pool_ins, max_pool]

seeds: [1, 2, 3] # each model is trained once per seed; the default is five

tiles:
  size: 256 # pixels
  mpp: 0.5 # microns per pixel, which is 20x
  min_tissue: 0.25 # the share of a tile that must be tissue

labels:
  min_coverage: 0 # the share of a tile that must be annotated; 0 means any overlap

training:
  epochs: 20 # the default is 50
  learning_rate: 3.0e-4 # the default is 1.0e-4
  weight_decay: [1.0e-5] # with several, the lowest validation loss decides; the default adds 1.0e-3

precision: auto # a faster precision where the hardware has one and features stay within 1%; or fp32
device: auto # a GPU if there is one; or cpu, or cuda (which also asks a cluster for one)
slides_per_job: 48 # the most slides that one job tiles, encodes or labels
