#!/bin/sh
# Runs a Neo4j Community server in the foreground, without Docker, for development and tests.
# It keeps its data in DIR and speaks Bolt on 127.0.0.1:PORT with no password. It needs Maven, and Java 17 or 21
# for Neo4j 5, or 21 or later for the releases of 2025 on. JAVA_HOME chooses the Java.
#
#   docker/neo4j-local.sh DIR PORT
#   docker/neo4j-local.sh DIR admin ARGUMENT...    runs neo4j-admin on the stopped server in DIR
set -eu

if [ $# -lt 2 ]; then
    echo "usage: $0 DIR PORT, or $0 DIR admin ARGUMENT..." >&2
    exit 2
fi
version=${NEO4J_VERSION:-5.26.12}
jars=${XDG_CACHE_HOME:-$HOME/.cache}/crystalkin/neo4j-$version
java=${JAVA_HOME:+$JAVA_HOME/bin/}java

case $version in
    5.*) main=org.neo4j.server.CommunityEntryPoint least_java=17 ;;
    *) main=org.neo4j.server.Neo4jCommunity least_java=21 ;;
esac
found=$("$java" -version 2>&1 | sed -n 's/.* version "\([0-9]*\).*/\1/p')
if [ "${found:-0}" -lt "$least_java" ]; then
    echo "Neo4j $version needs Java $least_java or later, and $java is ${found:-missing}; set JAVA_HOME" >&2
    exit 1
fi

if [ ! -d "$jars" ]; then
    mkdir -p "$(dirname "$jars")"
    # The jars appear under their final name only once all are there.
    staging=$(mktemp -d "$jars.XXXXXX")
    trap 'rm -rf "$staging"' EXIT
    cat > "$staging/pom.xml" <<POM
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>crystalkin</groupId>
  <artifactId>neo4j-local</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.neo4j</groupId>
      <artifactId>neo4j</artifactId>
      <version>$version</version>
    </dependency>
  </dependencies>
</project>
POM
    echo "Downloading Neo4j $version to $jars" >&2
    mvn --batch-mode --quiet --file "$staging/pom.xml" dependency:copy-dependencies \
        -DincludeScope=runtime -DoutputDirectory="$staging/lib" >&2
    [ -d "$jars" ] || mv "$staging/lib" "$jars"
    rm -rf "$staging"
fi

mkdir -p "$1/conf"
home=$(cd "$1" && pwd)
port=$2
shift 2

if [ "$port" = admin ]; then
    touch "$home/conf/neo4j.conf"
    NEO4J_HOME=$home NEO4J_CONF=$home/conf exec "$java" -cp "$jars/*" org.neo4j.cli.AdminTool "$@"
fi

cat > "$home/conf/neo4j.conf" <<CONF
server.bolt.enabled=true
server.bolt.listen_address=127.0.0.1:$port
server.bolt.advertised_address=127.0.0.1:$port
server.http.enabled=false
server.https.enabled=false
server.memory.pagecache.size=512m
db.tx_log.preallocate=false
dbms.security.auth_enabled=${NEO4J_AUTH_ENABLED:-false}
dbms.usage_report.enabled=false
CONF
echo "Neo4j is starting at bolt://127.0.0.1:$port; its log is $home/logs/neo4j.log" >&2
exec "$java" -Xmx"${NEO4J_HEAP:-2g}" -cp "$jars/*" "$main" --home-dir="$home" --config-dir="$home/conf"
