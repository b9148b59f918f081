ARG PYTHON=3.10
FROM python:${PYTHON}-slim
ARG NUMPY=1.23.5
ENV OMP_NUM_THREADS=4
RUN apt-get update && apt-get install -y git
# The model's own needs
RUN pip install --no-cache-dir \
    numpy==${NUMPY} \
    six "pandas>=1.5"
CMD ["python", "train.py"]
