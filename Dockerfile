# The site's services. compose.yaml runs them; docs/deploying.md says how.
ARG BASE_IMAGE=python:3.11.15-slim-trixie

FROM ${BASE_IMAGE} AS wheel
COPY . /source
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheel /source

FROM ${BASE_IMAGE}
COPY requirements-cluster.txt /tmp/
RUN pip install --no-cache-dir --only-binary :all: --requirement /tmp/requirements-cluster.txt
COPY --from=wheel /wheel /tmp/wheel
# A new volume takes its owner from the folder that it covers.
RUN pip install --no-cache-dir --no-deps /tmp/wheel/*.whl \
    && useradd --uid 10001 --user-group --create-home medalboard \
    && install --directory --owner medalboard --group medalboard --mode 700 /var/lib/medalboard /data

ENV MEDALBOARD_HOME=/var/lib/medalboard DJANGO_SETTINGS_MODULE=webapp.settings PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /var/lib/medalboard
EXPOSE 8000
ENTRYPOINT ["medalboard"]
CMD ["service", "web", "--bind", "0.0.0.0:8000"]
