# Neo4j with crystalkin, and a Dask cluster under the profile `cluster`. See docs/neo4j.md.
name: crystalkin

# With no `image`, each service gets a tag of its own, so they can be built at once. They share all layers.
x-crystalkin: &crystalkin
  pull_policy: build
  build:
    context: ..
    dockerfile: docker/Dockerfile

services:
  neo4j:
    image: neo4j:5.26-community
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?choose a password of 8 or more characters}
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_server_memory_heap_max__size: 2g
    ports:
      - 127.0.0.1:7474:7474
      - 127.0.0.1:7687:7687
    volumes:
      - graph:/data
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://localhost:7474"]
      interval: 5s
      retries: 30

  crystalkin:
    <<: *crystalkin
    profiles: [cli]
    depends_on:
      neo4j:
        condition: service_healthy
    environment:
      CRYSTALKIN_DB: bolt://neo4j:7687
      NEO4J_USERNAME: neo4j
      NEO4J_PASSWORD: ${NEO4J_PASSWORD:?choose a password of 8 or more characters}
    volumes:
      - ${STRUCTURES:-../examples}:/structures:ro
      - home:/home/crystalkin

  # The scheduler runs any code that it is sent, so its port stays inside the compose network.
  scheduler:
    <<: *crystalkin
    profiles: [cluster]
    entrypoint: [dask, scheduler, --host, 0.0.0.0, --port, "8786", --no-dashboard]

  worker:
    <<: *crystalkin
    profiles: [cluster]
    depends_on: [scheduler]
    entrypoint: [dask, worker, "tcp://scheduler:8786", --nworkers, auto, --nthreads, "1", --no-dashboard]

volumes:
  graph:
  home:
