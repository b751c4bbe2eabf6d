# Retrieval, proposals, metrics and the report. The versions are those of requirements.txt.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - clarabel==0.11.1
      - gensim==4.4.0
      - huggingface-hub==2.8.0
      - jinja2==3.1.6
      - matplotlib==3.11.2
      - nltk==3.10.4
      - numpy==2.4.6
      - opencv-contrib-python-headless==5.1.0.95
      - pandas==3.1.2
      - pi-heif==1.4.0
      - pillow==13.0.0
      - platformdirs==4.16.0
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - pyyaml==6.0.5
      - requests==2.34.2
      - safetensors==0.8.0
      - scikit-learn==1.9.1
      - scipy==1.17.1
      - textblob==0.20.1
      - threadpoolctl==3.8.0
      - tqdm==4.70.2
