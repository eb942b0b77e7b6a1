<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.idem</groupId>
    <artifactId>idem-integration-tests</artifactId>
    <version>0.1.0-SNAPSHOT</version>
  </parent>

  <artifactId>idem-suite-newest-boot</artifactId>
  <description>The same suite, on the newest Boot.</description>

  <properties>
    <spring-boot.version>${newest-boot.version}</spring-boot.version>
    <rabbit-starter>spring-boot-starter-rabbitmq</rabbit-starter>
    <artemis.group>org.apache.artemis</artemis.group>
    <mybatis.version>4.1.0</mybatis.version>
    <springdoc.version>3.2.0</springdoc.version>
    <redisson.version>4.8.0</redisson.version>
    <redisson-spring>redisson-spring-data-41</redisson-spring>
    <aspects-starter>spring-boot-starter-aspectj</aspects-starter>
    <resilience4j-starter>resilience4j-spring-boot4</resilience4j-starter>
    <dynamic-datasource-starter>dynamic-datasource-spring-boot4-starter</dynamic-datasource-starter>
    <dynamic-datasource.version>4.5.0</dynamic-datasource.version>
    <!-- Tests tagged "once" take long and touch nothing that differs between Boots. ./dev soak admits "wide". -->
    <excludedGroups>once,soak,wide</excludedGroups>
    <!-- One store of each kind is enough for what differs. -->
    <stores>REDIS,POSTGRESQL</stores>
    <!-- The tests that race the clock are tagged "once", so these can share the cores. -->
    <forkCount>2</forkCount>
  </properties>

  <build>
    <testResources>
      <testResource>
        <directory>../suite/src/test/resources</directory>
      </testResource>
    </testResources>
    <plugins>
      <!-- The suite's sources are compiled here too, beside this module's own, which need Boot 4. -->
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <executions>
          <execution>
            <id>default-testCompile</id>
            <configuration>
              <compileSourceRoots>
                <root>${project.basedir}/../suite/src/test/java</root>
                <root>${project.basedir}/src/test/java</root>
              </compileSourceRoots>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>

  <dependencies>
    <dependency>
      <groupId>org.springframework.boot</groupId>
      <artifactId>spring-boot-starter-kafka</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>
<!-- ./dev soak runs the suite on the Boots in between, and on JDK 25. -->
  <profiles>
    <profile>
      <id>boot-4.0</id>
      <properties>
        <spring-boot.version>4.0.10</spring-boot.version>
        <rabbit-starter>spring-boot-starter-amqp</rabbit-starter>
        <artemis.group>org.apache.activemq</artemis.group>
        <mybatis.version>4.0.1</mybatis.version>
        <springdoc.version>3.0.3</springdoc.version>
      </properties>
    </profile>
    <profile>
      <id>boot-4.1</id>
      <properties>
        <spring-boot.version>4.1.3</spring-boot.version>
        <rabbit-starter>spring-boot-starter-amqp</rabbit-starter>
      </properties>
    </profile>
    <profile>
      <id>jdk-25</id>
      <properties>
        <jvm>${env.JDK25_HOME}/bin/java</jvm>
        <!-- Without it, the embedded Artemis cannot reopen its journal. -->
        <test.jvm-options>--sun-misc-unsafe-memory-access=allow</test.jvm-options>
      </properties>
    </profile>
  </profiles>
</project>
