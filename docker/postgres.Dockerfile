# PostgreSQL 15 with the shim. Build from the repository's root.
FROM postgres:15-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends make gcc libc6-dev libpq-dev postgresql-server-dev-15
COPY . /source
RUN mkdir /package && sh /source/tools/scripts/build-deb.sh /package

FROM postgres:15-bookworm
COPY --from=build /package /package
RUN dpkg --install /package/*.deb && rm -r /package
