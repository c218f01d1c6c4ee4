# shellcheck shell=bash
# A Maven repository. Each sample has one class, sample.old.Main or sample.fresh.Main, since `new`
# is a word of Java's own.

maven_publish_samples() {
    local package base
    for package in old fresh; do
        base=$REGISTRY_FILES/maven/sample/$package/1.0/$package-1.0
        write "/tmp/$package/Main.java" <<END
package sample.$package;
public class Main { public static String name() { return "the $package package"; } }
END
        write "$base.pom" <<END
<project><modelVersion>4.0.0</modelVersion>
<groupId>sample</groupId><artifactId>$package</artifactId><version>1.0</version></project>
END
    done
    javac -d /tmp/classes /tmp/{old,fresh}/Main.java
    for package in old fresh; do
        mkdir -p "/tmp/jar-$package/sample"
        mv "/tmp/classes/sample/$package" "/tmp/jar-$package/sample"
        zip_up "$REGISTRY_FILES/maven/sample/$package/1.0/$package-1.0.jar" "/tmp/jar-$package"
    done
}

# Makes the project's one class use the given sample.
java_use() {
    write src/main/java/App.java <<END
public class App {
    public static void main(String[] arguments) { System.out.println(sample.$1.Main.name()); }
}
END
}
