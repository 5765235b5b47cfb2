<?xml version="1.0" encoding="UTF-8"?>
<!-- The local broker's dependencies. The first `stroomlijn up` runs Maven to copy them to the user cache. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>stroomlijn</groupId>
  <artifactId>local-kafka</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>4.4.0</version>
    </dependency>
    <!-- Kafka's POM declares no SLF4J binding, and without one the broker logs nothing. -->
    <dependency>
      <groupId>org.apache.logging.log4j</groupId>
      <artifactId>log4j-slf4j-impl</artifactId>
      <version>2.26.1</version>
    </dependency>
  </dependencies>
</project>
