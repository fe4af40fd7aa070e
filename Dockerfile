FROM python:3.12-slim

# `--build-arg EXTRAS=torch` adds the neural models. PyTorch's build for CPUs is far smaller than
# the usual one.
ARG EXTRAS=""
WORKDIR /source
COPY constraints.txt ./
RUN case "$EXTRAS" in *torch*) \
    pip install --no-cache-dir --index-url https://download.pytorch.org/whl/cpu --constraint constraints.txt torch;; \
    esac
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN pip install --no-cache-dir --constraint constraints.txt ".${EXTRAS:+[$EXTRAS]}" \
    && useradd --system --uid 10001 --create-home --home-dir /var/lib/newcomer newcomer

# The model, the text model and compiled kernels are kept here.
WORKDIR /var/lib/newcomer
VOLUME /var/lib/newcomer
USER 10001
EXPOSE 8000
HEALTHCHECK --start-period=2m CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["newcomer"]
CMD ["serve", "shop.newcomer", "--host", "0.0.0.0"]
