# For the rules that can use a GPU: cpu.yaml, with another PyTorch.
channels: [conda-forge]
dependencies:
  - python=3.14.8
  - pip=26.2.1
  - pip:
      # PyTorch's own wheels hold CUDA 13. Unlike conda's builds, they install on a login node with no GPU.
      - torch==2.16.0
      - torchvision==0.29.2
      - tensordict==0.17.3
      # The rest are as in cpu.yaml.
      - defusedxml==0.7.1
      - einops==0.8.2
      - h5py==3.16.0
      - huggingface-hub==2.10.0
      - imagecodecs==2027.1.1
      - jinja2==3.1.6
      - matplotlib==3.11.2
      - numba==0.68.1
      - numpy==2.5.5
      - opencv-python-headless==5.1.0.95
      - openslide-bin==4.0.1.2
      - openslide-python==1.4.7
      - openvino==2026.5.1
      - pandas==3.1.2
      - pillow==13.1.0
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - pyyaml==6.0.5
      - safetensors==0.8.0
      - scikit-learn==1.10.0
      - scipy==1.18.1
      - shapely==2.2.0
      - simplejpeg==1.10.1
      - statsmodels==0.15.0
      - tifffile==2027.1.6
      - timm==1.1.0
      - torchmetrics==1.9.0
      - torchmil==1.0.2
      - tqdm==4.70.2
      - transformers==5.27.1
      - zarr==3.5.0
