#!/bin/sh
# Find or install Java 25 or later, and link it as .venv/jdk and .venv/bin/java.
set -eu
. scripts/package-managers.sh

MIN_JAVA_VERSION=25

list_java_candidates() {
    printf '%s\n' "${JAVA_HOME:+$JAVA_HOME/bin/java}" java "$TOOLCHAIN_DIRECTORY/openjdk/bin/java"
    update-alternatives --list java 2>/dev/null || true
    if has_command brew; then echo "$(brew --prefix openjdk)/bin/java"; fi
}

# Print system property $2 of the Java executable $1, or nothing if it does not run.
get_java_property() {
    "$1" -XshowSettings:properties -version 2>&1 </dev/null | sed -n "s/^ *$2 = //p"
}

# Print the java.home of the first candidate of MIN_JAVA_VERSION or later, or nothing.
find_java_home() {
    list_java_candidates | while read -r java; do
        version=$(get_java_property "$java" java.specification.version)
        # Java 8 reports 1.8.
        if [ -n "$version" ] && [ "${version%%.*}" -ge $MIN_JAVA_VERSION ]; then
            get_java_property "$java" java.home
            break
        fi
    done
}

java_home=$(find_java_home)
if [ -z "$java_home" ]; then
    install_runtime "openjdk-$MIN_JAVA_VERSION-jre-headless" openjdk "openjdk=$MIN_JAVA_VERSION"
    java_home=$(find_java_home)
fi
[ -n "$java_home" ] || exit_with_install_command "Java $MIN_JAVA_VERSION"
ln -sfn "$java_home" .venv/jdk
ln -sf ../jdk/bin/java .venv/bin/java
