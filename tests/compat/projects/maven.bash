# shellcheck shell=bash
needs() { echo maven; }
versions() { echo "Maven $(version_of mvn --version), Java $(version_of javac --version)"; }

# Names the release of a plugin that Debian has.
plugin() {
    local releases=(/usr/share/maven-repo/org/apache/maven/plugins/"$1"/[0-9]*)
    echo "<plugin><artifactId>$1</artifactId><version>${releases[-1]##*/}</version></plugin>"
}

use() {
    java_use "$1"
    write pom.xml <<END
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>sample</groupId><artifactId>project</artifactId><version>1.0</version>
  <properties>
    <maven.compiler.source>11</maven.compiler.source>
    <maven.compiler.target>11</maven.compiler.target>
  </properties>
  <dependencies><dependency>
    <groupId>sample</groupId><artifactId>$1</artifactId><version>1.0</version>
  </dependency></dependencies>
  <build><plugins>$(plugin maven-resources-plugin)$(plugin maven-compiler-plugin)</plugins></build>
</project>
END
}

setup() {
    maven_publish_samples
    ln -s /usr/share/maven-repo/* "$REGISTRY_FILES/maven"
    write ~/.m2/settings.xml <<END
<settings>
  <mirrors><mirror>
    <id>loopback</id><mirrorOf>*</mirrorOf><url>$REGISTRY/maven</url>
  </mirror></mirrors>
  <servers><server>
    <id>other</id><username>me</username><password>made-up</password>
  </server></servers>
</settings>
END
    use old
    mvn --batch-mode --quiet compile
    rm -r target
}

steps() {
    local compile='mvn --batch-mode --quiet compile' class='sha256sum target/classes/App.class'
    offline "host's downloads" - "$compile --offline" "$class"
    use fresh
    online 'fresh install' maven "$compile" "$class"
    rm -r target
    offline rebuild - "$compile --offline" "$class"
}
