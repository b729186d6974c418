# Jobsite with Java and PostgreSQL, run by an ordinary user. See docs/operations/container.md.

# Any Debian 12 will do.
ARG BASE=debian:bookworm-slim

FROM $BASE AS system
# Without `create_main_cluster`, PostgreSQL's package makes no database of its own. Java's needs the manual's folder.
# The test certificate that PostgreSQL's package brings would be one private key for every copy of the image.
RUN export DEBIAN_FRONTEND=noninteractive \
    && mkdir -p /usr/share/man/man1 /etc/postgresql-common/createcluster.d \
    && echo 'create_main_cluster = false' > /etc/postgresql-common/createcluster.d/jobsite.conf \
    && apt-get update \
    && apt-get install --yes --no-install-recommends \
        ca-certificates git openjdk-17-jre-headless openssh-client postgresql procps python3 tini \
    && rm -rf /var/lib/apt/lists/* /etc/ssl/private/ssl-cert-snakeoil.key /etc/ssl/certs/ssl-cert-snakeoil.pem

FROM system AS build
RUN apt-get update && apt-get install --yes --no-install-recommends python3-venv
WORKDIR /source
COPY pyproject.toml constraints.txt ./
# Jobs may not write to the environment, so without compiled files each run would compile what it imports.
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 UV_CONSTRAINT=constraints.txt VIRTUAL_ENV=/opt/jobsite
# The libraries come first, so that a change to the code does not install them again.
RUN python3 -m venv /opt/jobsite \
    && /opt/jobsite/bin/pip install --no-cache-dir --constraint constraints.txt uv \
    && /opt/jobsite/bin/uv pip install --requirement pyproject.toml
COPY . .
RUN /opt/jobsite/bin/uv pip install .

FROM system
COPY --from=build /opt/jobsite /opt/jobsite
# A new volume takes its owner from the folder that it covers.
RUN groupadd --gid 870 jobsite \
    && useradd --system --uid 870 --gid 870 --home-dir /var/lib/jobsite jobsite \
    && install --directory --owner jobsite --group jobsite --mode 700 /var/lib/jobsite /srv/jobsite /var/cache/jobsite
ENV PATH=/opt/jobsite/bin:$PATH LANG=C.UTF-8 JOBSITE_HOME=/var/lib/jobsite JOBSITE_PROGRAMS=/var/cache/jobsite
USER 870:870
WORKDIR /var/lib/jobsite
VOLUME /var/lib/jobsite
EXPOSE 8000
# tini collects orphaned processes, and gives a stop signal to Jobsite alone, which stops the rest in order.
ENTRYPOINT ["tini", "--", "jobsite"]
CMD ["up", "--host", "0.0.0.0"]
