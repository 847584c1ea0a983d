# The sift command, for the server and for workers. Build from the repository's root.
FROM node:20-bookworm-slim AS build
COPY . /source
WORKDIR /source
RUN npm ci --no-audit --no-fund && sh docker/install-command.sh /source /opt/sift

FROM node:20-bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends openssl && rm -r /var/lib/apt/lists/* \
  && install -d -o node -g node -m 700 /var/lib/sift
COPY --from=build /opt/sift /opt/sift
COPY docker/serve.sh /opt/sift/serve.sh
ENV PATH=/opt/sift/bin:$PATH SIFT_DATA_DIR=/var/lib/sift
USER node
VOLUME /var/lib/sift
CMD ["sh", "/opt/sift/serve.sh"]
