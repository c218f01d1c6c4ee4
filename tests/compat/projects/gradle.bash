# shellcheck shell=bash
needs() { echo gradle; }
versions() { echo "Gradle $(version_of gradle --version), Java $(version_of javac --version)"; }
export JAVA_HOME=$TOOLS/gradle/lib/jvm

use() {
    java_use "$1"
    write build.gradle <<END
plugins { id 'application' }
repositories { maven { url = '$REGISTRY/maven'; allowInsecureProtocol = true } }
dependencies { implementation 'sample:$1:1.0' }
application { mainClass = 'App' }
END
}

setup() {
    maven_publish_samples
    echo "rootProject.name = 'project'" >settings.gradle
    use old
    gradle classes
    gradle --stop
    rm -r build
}

steps() {
    offline "host's downloads" - 'gradle --offline installDist' build/install/project/bin/project
    use fresh
    online 'fresh install' maven 'gradle classes' 'gradle --offline --quiet run'
}
