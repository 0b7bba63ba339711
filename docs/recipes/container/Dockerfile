FROM python:3.13-slim-bookworm

# The Debian packages that scripts/package builds.
COPY shmwarden_*.deb /tmp/
RUN apt-get update \
    && apt-get install -y --no-install-recommends /tmp/shmwarden_*_"$(dpkg --print-architecture)".deb \
    && rm -rf /var/lib/apt/lists/* /tmp/shmwarden_*.deb

WORKDIR /app
COPY train.py .

# As pid 1 it reclaims what the last container left, forwards signals and reaps orphans.
ENTRYPOINT ["shmwarden", "run", "--"]
CMD ["python3", "train.py"]
