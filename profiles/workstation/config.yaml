# One machine: every core, but no more jobs at once than its memory holds.
__use_yte__: true
__definitions__:
  - import psutil

cores: all
resources:
  mem_mb: ?int(0.9 * psutil.virtual_memory().total / 10**6)
