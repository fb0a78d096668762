datasets:
  demo:
    synthetic: {train: 16, val: 4, test: 12}
    classes: [normal, tumor]
    negative_class: normal
models: [abmil, mean_pool_ins, max_pool]
seeds: [1, 2]
training: {weight_decay: [1.0e-5]}
