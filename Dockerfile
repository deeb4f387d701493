FROM python:3.12-slim AS build
COPY . /source
RUN python -m venv /opt/muster \
    && /opt/muster/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[postgres]"

# The portal never imports TensorFlow, so the image has none.
FROM python:3.12-slim
COPY --from=build /opt/muster /opt/muster
RUN useradd --uid 1000 --create-home muster && install -d -o muster -g muster -m 700 /data
USER 1000
ENV PATH=/opt/muster/bin:$PATH MUSTER_DATA=/data PYTHONUNBUFFERED=1
VOLUME /data
EXPOSE 8000
CMD ["muster", "serve", "--bind", "0.0.0.0:8000"]
